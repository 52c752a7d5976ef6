"""Runs published models with their sizes left dynamic, and compares with ONNX Runtime."""

import argparse
import shutil
import statistics
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.engines import ONNX_RUNTIME, OURS, Engine, compile_model
from bench.errors import exit_with
from bench.models import Model, cache_folder, save_arrays, select
from bench.published.rules import Rule
from bench.published.sensitivity import own_outputs, save_own_outputs
from bench.published.sources import staged
from bench.published.table import TABLE
from bench.report import attempt, markdown_table
from bench.timing import Method, positive_integer, take_turns

TURN_SECONDS = 0.2

HEADER = [
    "Model and input",
    "Result",
    "Compile, s",
    "Rule",
    "Limit",
    "Error",
    "ONNX Runtime's own",
    "graphweld, ms",
    "ONNX Runtime, ms",
]


@dataclass(frozen=True)
class Comparison:
    rule: Rule
    compile_seconds: float
    limit: float
    error: float
    own_error: float  # The furthest that ONNX Runtime is from itself.
    rounds_ms: dict[str, list[float]]  # Empty if the outputs are wrong.

    def passed(self) -> bool:
        return self.error <= self.limit

    def cells(self) -> list[str]:
        times = [f"{statistics.median(each):.2f}" for each in self.rounds_ms.values()]
        return [
            "passed" if self.passed() else "wrong",
            f"{self.compile_seconds:.1f}",
            self.rule.name,
            *(f"{number:.1e}" for number in (self.limit, self.error, self.own_error)),
            *(times or ["", ""]),
        ]


def _cases(folder: Path) -> list[Model]:
    return [case for case in Model(folder).cases() if case.inputs.exists()]


def prepare(name: str) -> list[Model]:
    """The model with each of its inputs, from a folder of the cache that is filled if need be."""
    row, folder = TABLE[name], cache_folder() / "published" / name
    if not folder.exists():
        source = row.fetch(row.file)
        with staged(folder) as staging:
            shutil.copyfile(source, Model(staging).onnx)
            for case, inputs in row.make_cases(source).items():
                (staging / case).mkdir()
                save_arrays(Model(staging, case).inputs, inputs)
            save_own_outputs(_cases(staging), nudge=row.rule.is_sensitive)
    return _cases(folder)


def compare(case: Model, weld: Path, seconds: float, rule: Rule, method: Method) -> Comparison:
    engine = partial(Engine, file=case.onnx, threads=method.threads)
    with (
        engine(OURS, "graphweld with new outputs", file=weld).start(case.inputs) as ours,
        engine(ONNX_RUNTIME, "ONNX Runtime as published").start(case.inputs) as peer,
    ):
        error = rule.distance(ours.outputs, peer.outputs)
        own_error = max(rule.distance(other, peer.outputs) for other in own_outputs(case))
        limit = rule.limit_given(own_error)
        rounds_ms = take_turns([ours, peer], method) if error <= limit else {}
    return Comparison(rule, seconds, limit, error, own_error, rounds_ms)


def check(name: str, method: Method, compile_limit: int) -> dict[str, Comparison | None]:
    """One compiled file serves every input."""
    cases = prepare(name)
    with tempfile.TemporaryDirectory() as folder:
        weld = Path(folder) / "model.weld"
        seconds = compile_model(cases[0], weld, limit_seconds=compile_limit).seconds
        work = partial(compare, weld=weld, seconds=seconds, rule=TABLE[name].rule, method=method)
        return {case.name: attempt(f"  {case.name}", partial(work, case)) for case in cases}


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m bench.published", description=__doc__)
    parser.add_argument("models", nargs="*", help="such as kokoro or t5-decoder (all)")
    parser.add_argument("--threads", type=positive_integer, default=2, help="for each engine (2)")
    parser.add_argument("--rounds", type=positive_integer, default=3, help="of turns (3)")
    parser.add_argument("--compile-limit", type=positive_integer, default=300, help="seconds (300)")
    parser.add_argument("--fetch", action="store_true", help="only fill the cache")
    options = parser.parse_args()

    names = select(options.models, TABLE)
    if options.fetch:
        fetched = [attempt(name, partial(prepare, name)) for name in names]
        return all(fetched)

    method = Method(options.threads, options.rounds, TURN_SECONDS)
    results: dict[str, Comparison | None] = {}
    for name in names:
        results |= attempt(name, partial(check, name, method, options.compile_limit)) or {
            name: None
        }
    print(markdown_table(HEADER, results, Comparison.cells))
    return all(result and result.passed() for result in results.values())


if __name__ == "__main__":
    exit_with(main)
