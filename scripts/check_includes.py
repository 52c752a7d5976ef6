"""Holds each source folder's #includes to the folders that its CMakeLists.txt names under USES."""

import argparse
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from scripts.sources import cpp_files, includes, resolve

LLVM_HEADER = re.compile(r"(mlir|llvm|lld)(-c)?/")
LLVM_FOLDER = "codegen"


@dataclass(frozen=True)
class Target:
    name: str
    folder: Path
    uses: tuple[str, ...]


def read_targets(root: Path) -> Iterator[Target]:
    for file in sorted(root.rglob("CMakeLists.txt")):
        text = re.sub(r"#.*", "", file.read_text())
        for call in re.findall(r"graphweld_library\s*\(([^)]*)\)", text):
            name, *words = call.split()
            after = words[words.index("USES") + 1 :] if "USES" in words else []
            uses = takewhile(lambda word: not word.isupper(), after)
            yield Target(name, file.parent, tuple(uses))


def usable_folders(folder: Path, targets: Sequence[Target]) -> set[Path]:
    """`folder` and all that it uses, directly or not."""
    reached = {target for target in targets if target.folder == folder}
    while True:
        used = {name for target in reached for name in target.uses}
        more = {target for target in targets if target.name in used} - reached
        if not more:
            return {target.folder for target in reached}
        reached |= more


def violations(root: Path) -> Iterator[str]:
    targets = list(read_targets(root))
    folders = {target.folder for target in targets}

    def owner(file: Path) -> Path | None:
        return next((folder for folder in file.parents if folder in folders), None)

    for file in cpp_files(root):
        folder = owner(file)
        if folder is None:
            yield f"{os.path.relpath(file)}: no CMakeLists.txt above it calls graphweld_library"
            continue
        usable = usable_folders(folder, targets)
        for include in includes(file):
            place = f"{os.path.relpath(file)}:{include.line}: includes {include.header}"
            if LLVM_HEADER.match(include.header) and not file.is_relative_to(root / LLVM_FOLDER):
                yield f"{place}, but only {LLVM_FOLDER} may include MLIR, LLVM or LLD"
            # A generated header isn't in the tree, but its path still names its folder.
            used = owner(resolve(include.header, file, [root]) or root / include.header)
            if used and used not in usable:
                yield (
                    f"{place}, but {os.path.relpath(folder / 'CMakeLists.txt')} "
                    f"doesn't reach {used.relative_to(root)} through USES"
                )


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python3 -m scripts.check_includes", description=__doc__)
    parser.add_argument("root", type=Path, help="the folder that #include paths start from")
    root = parser.parse_args(arguments).root.resolve()
    if not root.is_dir():
        parser.error(f"{root} is not a folder")
    found = list(violations(root))
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
