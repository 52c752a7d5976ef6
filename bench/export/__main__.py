"""Exports benchmark models into the cache, checking each against PyTorch."""

import argparse
import gc
import sys
import tempfile
from pathlib import Path

import onnxruntime

from bench.accuracy import FP32_TOLERANCE, worst_error
from bench.errors import BenchError, exit_with
from bench.export.exporters import Exporter, copy_tokenizer
from bench.export.networks import Sizes
from bench.export.table import TABLE, Row
from bench.models import Model, load_arrays, models_folder, save_arrays, select


def export(row: Row, exporter: Exporter, folder: Path) -> float:
    """Fills `folder`, which appears only once its model is checked. Returns the model's error."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as staging:
        model = Model(Path(staging) / folder.name)
        _write(row, exporter, model)
        gc.collect()  # Frees PyTorch's copy of the weights before ONNX Runtime loads its own.
        session = onnxruntime.InferenceSession(model.onnx)
        error = max(_checked_error(session, case) for case in model.cases())
        model.folder.rename(folder)
    return error


def _write(row: Row, exporter: Exporter, model: Model) -> None:
    network = row.load()
    for name, sizes in {"": Sizes(), **row.cases}.items():
        case = Model(model.folder, name)
        case.inputs.parent.mkdir()
        inputs = network.make_inputs(sizes)
        save_arrays(case.inputs, inputs)
        save_arrays(case.expected, network.run(inputs))
    exporter.write(network, model)
    if network.tokenizer:
        copy_tokenizer(network.tokenizer, model)


def _checked_error(session: onnxruntime.InferenceSession, model: Model) -> float:
    expected = load_arrays(model.expected)
    outputs = session.run(list(expected), load_arrays(model.inputs))
    error = worst_error(dict(zip(expected, outputs, strict=True)), expected)
    if error > FP32_TOLERANCE:
        raise BenchError(
            f"{model.name}: the export is {error:.1e} from PyTorch's outputs, "
            f"over the tolerance of {FP32_TOLERANCE:.0e}"
        )
    return error


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m bench.export", description=__doc__)
    parser.add_argument("models", nargs="*", help="such as resnet50 or bert-base-dynamo (all)")
    wanted = parser.parse_args().models

    recipes = {
        f"{row.name}-{variant}": (row, exporter)
        for row in TABLE
        for variant, exporter in row.variants.items()
    }
    for name in select(wanted, recipes):
        folder = models_folder() / name
        if not folder.exists():
            print(f"exporting {name}", file=sys.stderr)
            error = export(*recipes[name], folder)
            print(f"{name} is within {error:.1e} of PyTorch", file=sys.stderr)
        print(folder)
    return True


if __name__ == "__main__":
    exit_with(main)
