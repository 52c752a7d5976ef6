"""Markdown tables with a row for each model, in which a failure has a row too."""

import string
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from bench.errors import BenchError

Result = TypeVar("Result")

# A model's name is that of a folder, so it may hold anything.
_ESCAPES = {ord(mark): f"\\{mark}" for mark in string.punctuation if mark not in "-.,:()/%+'"}


def attempt(name: str, work: Callable[[], Result]) -> Result | None:
    """Runs one row's work. A failure is printed and gives None, so that other rows go on."""
    print(name, file=sys.stderr)
    try:
        return work()
    except BenchError as error:
        print(f"error: {name}: {error}", file=sys.stderr)
        return None


def markdown_table(
    header: Sequence[str],
    results: Mapping[str, Result | None],
    cells: Callable[[Result], Iterable[str]],
) -> str:
    failed = ["failed", *[""] * (len(header) - 2)]
    rows = [[name, *(failed if item is None else cells(item))] for name, item in results.items()]
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "".join(map(_line, [header, rule, *rows]))


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(' '.join(cell.split()).translate(_ESCAPES) for cell in cells)} |\n"
