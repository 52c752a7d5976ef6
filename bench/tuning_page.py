"""Writes a command's table into docs/tuning.md, between that command's markers."""

from pathlib import Path

from bench.errors import BenchError
from bench.machine import probe_machine

END = "<!-- To here. -->"


def replace_section(text: str, command: str, report: str) -> str:
    start = f"<!-- `python -m bench {command}` writes from here. -->"
    before, _, rest = text.partition(start)
    if END not in rest:
        raise BenchError(f"the page lacks the line {start}, or {END} after it")
    return f"{before}{start}\n{report}{END}{rest.partition(END)[2]}"


def write_section(page: Path, command: str, report: str) -> None:
    measured = f"Measured on: {probe_machine(1).processor}.\n{report}"
    page.write_text(replace_section(page.read_text(), command, measured))
