"""Runs or times a model on another engine, in a process of its own.

The commands mirror graphweld's `run` and `perf --json`.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench.models import Arrays, load_arrays, save_arrays

WARM_UP_RUNS = 3

Run = Callable[[], Arrays]


# Each loader imports its own engine, so that a process holds only one. Each also fixes the
# model's dynamic sizes to those of the inputs, as `--shape` does for graphweld.
def onnxruntime_options(threads: int, exact: bool = True) -> Any:
    """Unless it is `exact`, ONNX Runtime lets int8 sums saturate on x86 without VNNI."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    return options


def load_onnxruntime(model: Path, inputs: Arrays, threads: int, exact: bool = True) -> Run:
    import onnx
    import onnxruntime

    options = onnxruntime_options(threads, exact)
    for value in onnx.load(model, load_external_data=False).graph.input:
        for axis, size in enumerate(value.type.tensor_type.shape.dim):
            if size.dim_param:
                fixed = inputs[value.name].shape[axis]
                options.add_free_dimension_override_by_name(size.dim_param, fixed)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda: dict(zip(names, session.run(names, inputs), strict=True))


def load_openvino(model: Path, inputs: Arrays, threads: int) -> Run:
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
    }
    compiled = core.compile_model(graph, "CPU", settings)
    names = [output.any_name for output in compiled.outputs]
    request = compiled.create_infer_request()

    def run() -> Arrays:
        results = request.infer(inputs, share_inputs=True, share_outputs=True)
        return dict(zip(names, results.to_tuple(), strict=True))

    return run


LOADERS: dict[str, Callable[[Path, Arrays, int], Run]] = {
    "ONNX Runtime": load_onnxruntime,
    "ONNX Runtime's default": partial(load_onnxruntime, exact=False),
    "OpenVINO": load_openvino,
}


def median_ms(run: Run, iterations: int) -> float:
    samples = []
    for _ in range(WARM_UP_RUNS + iterations):
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples[WARM_UP_RUNS:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=LOADERS)
    parser.add_argument("command", choices=["run", "perf"])
    parser.add_argument("model", type=Path)
    parser.add_argument("--inputs", type=Path, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("-o", dest="output", type=Path)
    parser.add_argument("-n", dest="iterations", type=int)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    run = LOADERS[options.engine](options.model, load_arrays(options.inputs), options.threads)
    if options.command == "run":
        save_arrays(options.output, run())
    else:
        print(json.dumps({"median_ms": median_ms(run, options.iterations)}))


if __name__ == "__main__":
    main()
