"""What a call from Python costs, on a model that does next to nothing."""

import os
import statistics
import timeit
from collections.abc import Callable

import numpy as np
import onnx.parser

from bench.errors import BenchError
from bench.report import markdown_table

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
tiny (float[1, 4] a, float[1, 4] b) => (float[1, 4] y) { y = Add (a, b) }
"""
CALLS = 20_000


def time_calls(threads: int, rounds: int) -> bool:
    os.environ["GRAPHWELD_CACHE_MB"] = "0"
    import onnxruntime

    import graphweld
    import graphweld.onnxruntime

    model = onnx.parser.parse_model(MODEL).SerializeToString()
    feeds = {"a": np.array([[1, 2, 3, 4]], "f4"), "b": np.array([[10, 20, 30, 40]], "f4")}
    out = {"y": np.zeros((1, 4), np.float32)}
    program = graphweld.compile(model, threads=threads)
    stand_in = graphweld.onnxruntime.InferenceSession(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    calls: dict[str, Callable[[], object]] = {
        "Program.run": lambda: program.run(feeds)["y"],
        "Program.run, into the caller's array": lambda: program.run(feeds, out)["y"],
        "graphweld.onnxruntime": lambda: stand_in.run(None, feeds)[0],
        "ONNX Runtime": lambda: session.run(None, feeds)[0],
    }
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            if np.asarray(call()).tolist() != [[11, 22, 33, 44]]:
                raise BenchError(f"{name} gives a wrong sum")
            samples[name].append(1e6 * timeit.timeit(call, number=CALLS) / CALLS)

    def cells(times: list[float]) -> list[str]:
        return [f"{statistics.median(times):.2f}", f"{min(times):.2f}-{max(times):.2f}"]

    print(markdown_table(["Call", "Microseconds", "Range"], samples, cells))
    return True
