"""Runs each application's script on ONNX Runtime, then unchanged on graphweld, and compares."""

import argparse
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.applications.table import TABLE, Application
from bench.errors import BenchError, exit_with
from bench.models import Arrays, load_arrays, select
from bench.process import ROOT, output_of
from bench.published.rules import Rule
from bench.report import attempt, markdown_table
from bench.timing import positive_integer

PYTHON = [str(ROOT / "scripts/venv-python.sh"), "applications"]
LAUNCHER = ["-m", "graphweld.onnxruntime"]
FALLBACK = "falling back"

HEADER = [
    "Application",
    "Result",
    "Models compiled",
    "Rule",
    "Limit",
    "Error",
    "graphweld, s",
    "ONNX Runtime, s",
]


@dataclass(frozen=True)
class Outcome:
    results: Arrays
    seconds: float
    compiled_models: int


@dataclass(frozen=True)
class Comparison:
    rule: Rule
    ours: Outcome
    theirs: Outcome

    def error(self) -> float:
        return self.rule.distance(self.ours.results, self.theirs.results)

    def passed(self) -> bool:
        return self.error() <= self.rule.limit

    def cells(self) -> list[str]:
        return [
            "passed" if self.passed() else "wrong",
            str(self.ours.compiled_models),
            self.rule.name,
            *(f"{number:.1e}" for number in (self.rule.limit, self.error())),
            *(f"{outcome.seconds:.1f}" for outcome in (self.ours, self.theirs)),
        ]


def run_script(command: list[str], arguments: list[str], limit_seconds: int) -> Outcome:
    """The compile cache starts empty, so what it then holds shows what ran on graphweld."""
    with tempfile.TemporaryDirectory() as name:
        results, cache = Path(name) / "results.npz", Path(name) / "cache"
        start = time.perf_counter()
        try:
            process = subprocess.run(
                [*command, str(results), *arguments],
                env=os.environ | {"GRAPHWELD_CACHE_DIR": str(cache), "HF_HUB_OFFLINE": "1"},
                cwd=name,
                capture_output=True,
                text=True,
                timeout=limit_seconds,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise BenchError(str(error)) from None
        seconds = time.perf_counter() - start
        log = (process.stdout + process.stderr).strip()
        if process.returncode != 0:
            raise BenchError(f"the script ended with status {process.returncode}:\n{log}")
        if FALLBACK in log:
            raise BenchError(f"graphweld refused a model:\n{log}")
        return Outcome(load_arrays(results), seconds, len(list(cache.rglob("*.weld"))))


def compare(application: Application, limit_seconds: int) -> Comparison:
    script = str(application.script)
    with tempfile.TemporaryDirectory() as folder:
        arguments = [str(each) for each in application.make_arguments(Path(folder))]
        theirs = run_script([*PYTHON, script], arguments, limit_seconds)
        if not all(array.size for array in theirs.results.values()):
            raise BenchError("it finds nothing on ONNX Runtime, so there is nothing to compare")
        ours = run_script([*PYTHON, *LAUNCHER, script], arguments, limit_seconds)
    if ours.compiled_models < application.models:  # Some applications silence all warnings.
        raise BenchError(
            f"graphweld compiled {ours.compiled_models} of {application.models} models"
        )
    return Comparison(application.rule, ours, theirs)


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m bench.applications", description=__doc__)
    parser.add_argument("applications", nargs="*", help="such as piper or magika (all)")
    parser.add_argument("--limit", type=positive_integer, default=600, help="seconds a run (600)")
    options = parser.parse_args()

    names = select(options.applications, TABLE)
    output_of(*PYTHON, "--version")  # Installs the applications, before any run is timed.
    results = {name: attempt(name, partial(compare, TABLE[name], options.limit)) for name in names}
    print(markdown_table(HEADER, results, Comparison.cells))
    return all(result and result.passed() for result in results.values())


if __name__ == "__main__":
    exit_with(main)
