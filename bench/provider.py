"""Times the execution provider beside the same model's .weld, and checks its values."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx.parser
import onnxruntime

import graphweld
from bench.accuracy import model_error, tolerance_for
from bench.commands import time_calls
from bench.errors import BenchError, exit_with
from bench.models import Arrays, Model, exported_models, load_arrays, select
from bench.published.__main__ import prepare
from bench.published.sensitivity import own_outputs
from bench.published.table import TABLE
from bench.ratios import Ratio, speedup
from bench.report import attempt, markdown_table
from bench.timing import Method, positive_integer
from graphweld import provider

# Each side has its own workers, and the other side's spin for 2 ms after its last run.
SETTLING_SECONDS = 0.004


@dataclass(frozen=True)
class Result:
    error: float
    weld_ms: float
    provider_ms: float
    ratio: Ratio

    def cells(self) -> list[str]:
        times = (f"{self.weld_ms:.3f}", f"{self.provider_ms:.3f}")
        return [*times, str(self.ratio), f"{self.error:.1e}"]


def provider_session(model: Model, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == provider.get_ep_name()]
    options.add_provider_for_devices(devices, {"threads": str(threads)})
    try:
        return onnxruntime.InferenceSession(model.onnx, options, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's exceptions have no other common base.
        raise BenchError(str(error)) from None


def outputs_of(session: Any, feeds: Arrays) -> Arrays:
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def checked_error(case: Model, got: Arrays, is_published: bool) -> float:
    """By the rule that the model's other benchmark uses."""
    if is_published:
        rule = TABLE[case.folder.name].rule
        peer = onnxruntime.InferenceSession(case.onnx, providers=["CPUExecutionProvider"])
        want = outputs_of(peer, load_arrays(case.inputs))
        error = rule.distance(got, want)
        limit = rule.limit_given(max(rule.distance(other, want) for other in own_outputs(case)))
    else:
        error, limit = model_error(case, got, load_arrays(case.expected)), tolerance_for(case)
    if not error <= limit:
        raise BenchError(f"the outputs are {error:.1e} from the expected ones, over {limit:.1e}")
    return error


def median_ms(run: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    settled = time.perf_counter() + SETTLING_SECONDS
    while not times or time.perf_counter() < settled + seconds:
        start = time.perf_counter()
        run()
        if start > settled:
            times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def measure(cases: list[Model], is_published: bool, method: Method) -> dict[str, Result]:
    """Both sides leave the model's sizes dynamic, and serve all of its inputs."""
    session = provider_session(cases[0], method.threads)
    program = graphweld.compile(cases[0].onnx, threads=method.threads)
    results = {}
    for case in cases:
        feeds = load_arrays(case.inputs)
        error = checked_error(case, outputs_of(session, feeds), is_published)
        runs = (partial(program.run, feeds), partial(session.run, None, feeds))
        rounds = [[median_ms(run, method.seconds) for run in runs] for _ in range(method.rounds)]
        weld_ms, provider_ms = zip(*rounds, strict=True)
        medians = statistics.median(weld_ms), statistics.median(provider_ms)
        results[case.name] = Result(error, *medians, speedup(weld_ms, provider_ms))
    return results


def call_microseconds() -> float:
    """What a call costs in ONNX Runtime itself, on a model that does next to nothing."""
    model = onnx.parser.parse_model(time_calls.MODEL).SerializeToString()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    feeds = {name: np.ones((1, 4), np.float32) for name in "ab"}
    return 1e3 * median_ms(partial(session.run, None, feeds), 0.1)


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m bench.provider", description=__doc__)
    parser.add_argument("models", nargs="*", help="such as resnet50-torchscript (all)")
    parser.add_argument("--published", action="store_true", help="take the published models")
    parser.add_argument("--threads", type=positive_integer, default=2, help="for each side (2)")
    parser.add_argument("--rounds", type=positive_integer, default=15, help="of turns (15)")
    parser.add_argument("--seconds", type=float, default=0.02, help="of one turn (0.02)")
    options = parser.parse_args()
    method = Method(options.threads, options.rounds, options.seconds)
    onnxruntime.register_execution_provider_library("graphweld", provider.get_library_path())

    if options.published:
        models = {name: prepare(name) for name in select(options.models, TABLE)}
    else:
        models = {model.name: [model] for model in exported_models(options.models)}
    results: dict[str, Result] = {}
    has_passed = True
    for name, cases in models.items():
        with tempfile.TemporaryDirectory() as os.environ["GRAPHWELD_CACHE_DIR"]:
            found = attempt(name, partial(measure, cases, options.published, method))
        results |= found or {}
        has_passed = has_passed and found is not None
    header = ["Model", ".weld, ms", "Provider, ms", "Provider's time over the .weld's", "Error"]
    print(markdown_table(header, results, Result.cells))
    print(f"ONNX Runtime's own cost for a call is {call_microseconds():.1f} microseconds.")
    return has_passed


if __name__ == "__main__":
    exit_with(main)
