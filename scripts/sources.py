"""Finds C++ files and reads their #include lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')


@dataclass(frozen=True)
class Include:
    header: str
    line: int


def cpp_files(path: Path) -> list[Path]:
    """The sources and headers at or under `path`."""
    files = path.rglob("*") if path.is_dir() else [path]
    return sorted(file for file in files if file.suffix in {".c", ".cpp", ".h", ".hpp"})


def includes(file: Path) -> list[Include]:
    lines = file.read_text(encoding="utf-8-sig").split("\n")
    return [
        Include(match[1], number)
        for number, line in enumerate(lines, start=1)
        if (match := _INCLUDE.match(line))
    ]


def resolve(header: str, includer: Path, search_path: Sequence[Path]) -> Path | None:
    """The file that an #include names, or None for one outside the search path."""
    candidates = (folder / header for folder in [includer.parent, *search_path])
    return next((file.resolve() for file in candidates if file.is_file()), None)
