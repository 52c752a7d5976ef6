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
import onnxruntime
from onnx import TensorProto, helper

import graphweld
from bench.accuracy import model_error, tolerance_for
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
    times_ms: tuple[float, float, float]  # Of the .weld, an empty call, and the provider.
    ratio: Ratio

    def cells(self) -> list[str]:
        return [*(f"{ms:.3f}" for ms in self.times_ms), str(self.ratio), f"{self.error:.1e}"]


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


def empty_call(session: Any, feeds: Arrays) -> Callable[[], object]:
    """A call of ONNX Runtime's own with the same feeds and as many outputs, of one element each."""
    outputs = [f"output{number}" for number in range(len(session.get_outputs()))]
    inputs = feeds | {"elements to split": np.ones(len(outputs), np.float32)}
    graph = helper.make_graph(
        [helper.make_node("Split", ["elements to split"], outputs)],
        "empty",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in outputs],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 13)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    empty = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return partial(empty.run, None, inputs)


def measure(cases: list[Model], is_published: bool, method: Method) -> dict[str, Result]:
    """Both sides leave the model's sizes dynamic, and serve all of its inputs."""
    session = provider_session(cases[0], method.threads)
    program = graphweld.compile(cases[0].onnx, threads=method.threads)
    results = {}
    for case in cases:
        feeds = load_arrays(case.inputs)
        error = checked_error(case, outputs_of(session, feeds), is_published)
        call_ms = median_ms(empty_call(session, feeds), method.seconds)
        runs = (partial(program.run, feeds), partial(session.run, None, feeds))
        rounds = [[median_ms(run, method.seconds) for run in runs] for _ in range(method.rounds)]
        weld_ms, provider_ms = zip(*rounds, strict=True)
        ratio = speedup([ms + call_ms for ms in weld_ms], provider_ms)
        times = statistics.median(weld_ms), call_ms, statistics.median(provider_ms)
        results[case.name] = Result(error, times, ratio)
    return results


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
    header = ["Model", ".weld, ms", "Empty call, ms", "Provider, ms", "Over their sum", "Error"]
    print(markdown_table(header, results, Result.cells))
    return has_passed


if __name__ == "__main__":
    exit_with(main)
