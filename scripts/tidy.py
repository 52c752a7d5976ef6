"""Runs clang-tidy on each translation unit that has changed since it last passed."""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.batches import batches, joined
from scripts.sources import cpp_files, includes, resolve

CLANG_TIDY = "clang-tidy-22"


class Project:
    """A checkout, with the compile commands of its build folder."""

    def __init__(self, root: Path, build: Path) -> None:
        self.root = root
        self.build = build
        entries = json.loads((build / "compile_commands.json").read_text())
        self.commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
        flags = re.findall(r' -(?:I|isystem )("[^"]+"|\S+)', " ".join(self.commands.values()))
        folders = {Path(flag.strip('"')).resolve() for flag in flags}
        self.search_path = sorted(folder for folder in folders if folder.is_relative_to(root))
        self.version = subprocess.check_output([CLANG_TIDY, "--version"])

    def files_read_by(self, unit: Path) -> set[Path]:
        """The unit and every header of the project that it includes, generated ones too."""
        found = {unit}
        pending = [unit]
        while pending:
            file = pending.pop()
            for include in includes(file):
                header = resolve(include.header, file, self.search_path)
                if header and header not in found:
                    found.add(header)
                    pending.append(header)
        return found

    def fingerprint(self, unit: Path) -> str:
        """A hash of what decides the unit's result. Equal checkouts in other places share it."""
        files = self.files_read_by(unit)
        configs = {folder / ".clang-tidy" for file in files for folder in file.parents}
        digest = hashlib.sha256(self.version)
        digest.update(self.commands.get(unit, "").replace(str(self.root), "").encode())
        for file in sorted(files | set(filter(Path.is_file, configs))):
            digest.update(os.path.relpath(file, self.root).encode())
            digest.update(hashlib.sha256(file.read_bytes()).digest())
        return digest.hexdigest()

    def units_covering(self, files: Sequence[Path]) -> list[Path]:
        """The sources among `files`, and for each header that they miss, one that includes it."""
        units = [file for file in files if file.suffix in {".c", ".cpp"}]
        missed = set(files).difference(*map(self.files_read_by, units))
        for unit in self.commands:
            if missed and (covered := missed & self.files_read_by(unit)):
                units.append(unit)
                missed -= covered
        return units + sorted(missed)  # A header that nothing includes is checked alone.


def run_clang_tidy(project: Project, units: Sequence[Path]) -> subprocess.CompletedProcess[str]:
    """Checks the units as one file, which stands in for the first and so gets its command."""
    with tempfile.TemporaryDirectory() as folder:
        command = [CLANG_TIDY, "--quiet", "-p", str(project.build), str(units[0])]
        if len(units) > 1:
            text, overlay = Path(folder, "joined.cpp"), Path(folder, "overlay.json")
            text.write_text(joined(units))
            file = {"type": "file", "name": str(units[0]), "external-contents": str(text)}
            overlay.write_text(
                json.dumps({"version": 0, "use-external-names": False, "roots": [file]})
            )
            command.append(f"--vfsoverlay={overlay}")
        return subprocess.run(command, capture_output=True, text=True, check=False)


def count_failures(project: Project, units: Sequence[Path], passes: Path) -> int:
    """Halves a batch that fails, so that only what a file fails alone is reported."""
    fingerprints = [project.fingerprint(unit) for unit in units]
    result = run_clang_tidy(project, units)
    if result.returncode != 0 and (half := len(units) // 2):
        return sum(count_failures(project, part, passes) for part in (units[:half], units[half:]))
    report = "".join(f"clang-tidy {os.path.relpath(unit)}\n" for unit in units)
    if result.returncode != 0:
        print(report + result.stdout + result.stderr, end="", flush=True)
        return 1
    for unit, fingerprint in zip(units, fingerprints, strict=True):
        if project.fingerprint(unit) == fingerprint:  # It may have been edited meanwhile.
            (passes / fingerprint).touch()
    print(report, end="", flush=True)
    return 0


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python3 -m scripts.tidy", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="files, or folders to search")
    parser.add_argument("--build", type=Path, default="build", help="the build folder (build)")
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path.home() / ".cache/graphweld/clang-tidy",
        help="where passes are recorded (%(default)s)",
    )
    options = parser.parse_args(arguments)
    if not (options.build / "compile_commands.json").exists():
        parser.error(f"{options.build} has no compile_commands.json; `make build` writes it")
    for path in options.paths:
        if not path.exists():
            parser.error(f"{path} does not exist")

    project = Project(Path.cwd(), options.build.resolve())
    files = sorted({file.resolve() for path in options.paths for file in cpp_files(path)})
    units = project.units_covering(files)
    options.cache.mkdir(parents=True, exist_ok=True)
    changed = [unit for unit in units if not (options.cache / project.fingerprint(unit)).exists()]
    work = batches(changed, project.commands)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = sum(pool.map(lambda batch: count_failures(project, batch, options.cache), work))
    print(f"clang-tidy: {len(units) - failures} of {len(units)} translation units pass")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
