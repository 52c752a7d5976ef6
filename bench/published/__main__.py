"""Runs published models with their sizes left dynamic, and compares with ONNX Runtime."""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

from bench.engines import ONNX_RUNTIME, OURS, Engine, compile_model
from bench.errors import exit_with
from bench.machine import beside_onnxruntime
from bench.models import Model, cache_folder, save_arrays, select
from bench.page import fill_blocks
from bench.published.results import Comparison, full_table, has_passed, speed_table, summary
from bench.published.rules import Rule
from bench.published.sensitivity import own_outputs, save_own_outputs
from bench.published.sources import staged
from bench.published.table import TABLE
from bench.report import attempt
from bench.timing import Method, positive_integer, take_turns

TURN_SECONDS = 0.2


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
    parser.add_argument("--page", type=Path, help="also write the speeds into this page")
    options = parser.parse_args()

    names = select(options.models, TABLE)
    if options.fetch:
        fetched = [attempt(name, partial(prepare, name)) for name in names]
        return all(fetched)

    method = Method(options.threads, options.rounds, TURN_SECONDS)
    results = {
        name: attempt(name, partial(check, name, method, options.compile_limit)) or {name: None}
        for name in names
    }
    unaltered = {name: inputs for name, inputs in results.items() if not TABLE[name].is_altered}
    print(full_table(results), summary(unaltered), sep="\n")
    if options.page:
        command = " ".join(
            ["python -m bench.published", *options.models, f"--rounds {method.rounds}"]
        )
        source = f"These figures are from `{command}`.\n{beside_onnxruntime(method.threads)}\n"
        text = "\n".join([source, speed_table(unaltered), summary(unaltered)])
        fill_blocks(options.page, {"published": text})
    return all(map(has_passed, results.values()))


if __name__ == "__main__":
    exit_with(main)
