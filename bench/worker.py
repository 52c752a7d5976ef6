"""Runs a model on one engine, in a process of its own.

It saves the outputs of a first run and prints a line. Then it answers each number that it reads
with the median time, in milliseconds, of that many runs.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench.models import Arrays, load_arrays, save_arrays

Run = Callable[[], Arrays]


# Each loader imports its own engine, so that a process holds only one. A peer's also fixes
# the model's dynamic sizes to those of the inputs, as `--shape` does for graphweld.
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

    options = onnxruntime_options(threads, exact)
    for value in onnx.load(model, load_external_data=False).graph.input:
        for axis, size in enumerate(value.type.tensor_type.shape.dim):
            if size.dim_param:
                fixed = inputs[value.name].shape[axis]
                options.add_free_dimension_override_by_name(size.dim_param, fixed)
    return _load_session(model, inputs, options)


def load_as_published(
    model: Path | bytes, inputs: Arrays, threads: int, optimise: bool = True, exact: bool = True
) -> Run:
    """ONNX Runtime with no size fixed: a published model may give two sizes one name."""
    import onnxruntime

    options = onnxruntime_options(threads, exact)
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3  # It warns of every unused initialiser.
    return _load_session(model, inputs, options)


def _load_session(model: Path | bytes, inputs: Arrays, options: Any) -> Run:
    import onnxruntime

    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda: dict(zip(names, session.run(names, inputs), strict=True))


def load_openvino(model: Path, inputs: Arrays, threads: int, exact: bool = True) -> Run:
    """Unless it is `exact`, OpenVINO takes bf16 where it can, and quantises for int4 weights."""
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    if exact:
        settings |= {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    compiled = core.compile_model(graph, "CPU", settings)
    names = [output.any_name for output in compiled.outputs]
    request = compiled.create_infer_request()

    def run() -> Arrays:
        results = request.infer(inputs, share_inputs=True, share_outputs=True)
        return dict(zip(names, results.to_tuple(), strict=True))

    return run


def load_graphweld(weld: Path, inputs: Arrays, threads: int, reuse: bool = True) -> Run:
    import graphweld

    program = graphweld.load(weld, threads=threads, check_weights=False)
    outputs = program.run(inputs) if reuse else None  # The peers reuse their outputs' memory too.
    return lambda: program.run(inputs, out=outputs)


LOADERS: dict[str, Callable[[Path, Arrays, int], Run]] = {
    "graphweld": load_graphweld,
    "graphweld with new outputs": partial(load_graphweld, reuse=False),
    "ONNX Runtime": load_onnxruntime,
    "ONNX Runtime's default": partial(load_onnxruntime, exact=False),
    "ONNX Runtime as published": load_as_published,
    "ONNX Runtime's default as published": partial(load_as_published, exact=False),
    "OpenVINO": load_openvino,
    "OpenVINO's default": partial(load_openvino, exact=False),
}


def median_ms(run: Run, iterations: int) -> float:
    """One run comes first, which wakes the engine's threads and fills the caches."""
    samples = []
    for _ in range(1 + iterations):
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=LOADERS)
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("outputs", type=Path)
    parser.add_argument("threads", type=int)
    options = parser.parse_args()

    run = LOADERS[options.engine](options.model, load_arrays(options.inputs), options.threads)
    save_arrays(options.outputs, run())
    print("ready", flush=True)
    for line in sys.stdin:
        print(median_ms(run, int(line)), flush=True)


if __name__ == "__main__":
    main()
