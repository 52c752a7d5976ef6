"""A portable file's size, and the speed of each of its architectures against a file of its own."""

import os
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from unittest import mock

from bench.accuracy import model_error, tolerance_for
from bench.engines import compile_model, fixed_shapes
from bench.errors import BenchError
from bench.models import Model, load_arrays
from bench.ratios import speedup
from bench.report import attempt, markdown_table
from bench.timing import Method, alternate_runs
from bench.worker import load_graphweld

ARCHITECTURES = ["native", "x86-64-v3", "x86-64-v2"]
HEADER = ["Model", "Size against native", *(f"Speed against {arch}" for arch in ARCHITECTURES)]


def _measure(model: Model, method: Method) -> list[str]:
    inputs, expected = load_arrays(model.inputs), load_arrays(model.expected)
    with tempfile.TemporaryDirectory() as folder:
        files = {arch: Path(folder, arch) for arch in ["portable", *ARCHITECTURES]}
        for arch, file in files.items():
            compile_model(model, file, [*fixed_shapes(model), "--arch", arch])
        cells = [f"{files['portable'].stat().st_size / files['native'].stat().st_size:.3f}x"]
        for arch in ARCHITECTURES:
            with mock.patch.dict(os.environ, GRAPHWELD_MAX_ARCH=arch.removeprefix("native")):
                runs = {
                    name: load_graphweld(files[name], inputs, method.threads)
                    for name in ("portable", arch)
                }
            if model_error(model, runs["portable"](), expected) > tolerance_for(model):
                raise BenchError(f"the outputs are wrong as {arch}")
            times = alternate_runs(runs, method)
            cells.append(str(speedup(times["portable"], times[arch])))
    return cells


def time_portable(models: Sequence[Model], method: Method) -> bool:
    rows = {model.name: attempt(model.name, partial(_measure, model, method)) for model in models}
    print(markdown_table(HEADER, rows, list))
    return all(rows.values())
