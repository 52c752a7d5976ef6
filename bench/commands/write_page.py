"""Measures the figures of docs/performance.md and of the README, and writes them there."""

import pickle
import subprocess
import sys
from collections.abc import Sequence
from functools import partial

from bench.chart import draw_chart
from bench.latency_table import share_of_limit
from bench.machine import probe_machine
from bench.models import Model, select
from bench.page import SECTIONS, Results, Section, fill_blocks, page_blocks, readme_blocks
from bench.process import ROOT
from bench.report import attempt
from bench.timing import Method, time_model

PAGE = ROOT / "docs/performance.md"
SAVED = ROOT / "build/bench/results.pickle"


def _first_results(threads: int, keeps_saved: bool) -> Results:
    machine = probe_machine(threads)
    if keeps_saved and SAVED.exists():
        saved: Results = pickle.loads(SAVED.read_bytes())
        if saved.machine.setup() == machine.setup():
            return saved
        print("The saved results are from another setup, so none is kept.", file=sys.stderr)
    return Results(machine)


def _measure_section(name: str, method: Method) -> Section:
    """It gets a process of its own, so that its threads and settings don't disturb the next."""
    words = [name, *SECTIONS[name], "--threads", method.threads, "--rounds", method.rounds]
    command = [sys.executable, "-m", "bench", *map(str, words)]
    print(name, file=sys.stderr)
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, cwd=ROOT, check=False)
    _, bar, rest = result.stdout.partition("|")  # The page describes the machine once.
    return Section(bar + rest or "The command failed.", method.rounds, result.returncode == 0)


def _write(results: Results, names: Sequence[str]) -> None:
    SAVED.write_bytes(pickle.dumps(results))
    fill_blocks(PAGE, page_blocks(results, names))
    fill_blocks(ROOT / "README.md", readme_blocks(results))
    if timed := [timing for name in names if (timing := results.timings.get(name))]:
        shares = [share_of_limit(results.machine, timing) for timing in timed]
        draw_chart(timed, shares, PAGE.with_suffix(".svg"))


def write_page(models: Sequence[Model], method: Method, only: Sequence[str], resume: bool) -> bool:
    """Writes after each part, and takes the largest models last, so it can be stopped early."""
    by_name = {model.name: model for model in sorted(models, key=Model.size_bytes)}
    parts = select(only, [*SECTIONS, *by_name])
    results = _first_results(method.threads, keeps_saved=resume or bool(only))
    names = [model.name for model in models]
    for part in parts:
        if resume and results.has_passed(part):
            continue
        if part in SECTIONS:
            results.sections[part] = _measure_section(part, method)
        else:
            results.timings[part] = attempt(part, partial(time_model, by_name[part], method))
        _write(results, names)
    _write(results, names)
    failed = [part for part in parts if not results.has_passed(part)]
    print(f"Wrote {PAGE}.", *(f"{part} failed." for part in failed))
    return not failed
