"""Large matrix products with constant weights, as a share of the machine's FMA peak."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from bench.engines import OURS, PEERS
from bench.machine import probe_machine
from bench.models import Model, save_arrays
from bench.report import attempt, markdown_table
from bench.timing import Method, time_model

SIZES = [(1024, 1024, 1024), (2048, 2048, 2048), (512, 768, 3072)]

HEADER = [
    "M x K x N",
    *(f"{engine} GFLOP/s (of peak): median, best round" for engine in (OURS, *PEERS)),
    *(f"Speed-up over {engine}" for engine in PEERS),
]


def write_matmul(model: Model, rows: int, depth: int, columns: int) -> None:
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, depth), dtype=np.float32)
    weights = random.standard_normal((depth, columns), dtype=np.float32)
    proto = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        matmul (float[{rows}, {depth}] x) => (float[{rows}, {columns}] y) {{
          y = MatMul (x, weights)
        }}""")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.save(proto, model.onnx)
    save_arrays(model.inputs, {"x": x})
    save_arrays(model.expected, {"y": (x.astype(np.float64) @ weights).astype(np.float32)})


def _measure(rows: int, depth: int, columns: int, method: Method, peak: float) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        model = Model(Path(folder))
        write_matmul(model, rows, depth, columns)
        timing = time_model(model, method)
    flops = 2 * rows * depth * columns
    cells = []
    for engine in (OURS, *PEERS):
        usual = flops / timing.median_ms(engine) / 1e6
        best = flops / min(timing.rounds_ms[engine]) / 1e6
        cells.append(f"{usual:.0f} ({usual / peak:.0%}), {best:.0f} ({best / peak:.0%})")
    return [*cells, *timing.speedups()]


def time_matmuls(method: Method) -> bool:
    machine = probe_machine(method.threads)
    print(machine.describe(), method.describe(), "", sep="\n")
    rows = {}
    for size in SIZES:
        name = " x ".join(map(str, size))
        rows[name] = attempt(name, partial(_measure, *size, method, machine.gflops))
    print(markdown_table(HEADER, rows, list))
    return all(rows.values())
