"""Exports benchmark models into the cache, checking each against PyTorch."""

import argparse
import sys
import tempfile
from pathlib import Path

import onnxruntime

from bench.accuracy import FP32_TOLERANCE, worst_error
from bench.errors import BenchError, exit_with
from bench.export.exporters import Exporter
from bench.export.networks import Network, Sizes
from bench.export.table import TABLE
from bench.models import Model, models_folder, save_arrays, select


def export(network: Network, exporter: Exporter, folder: Path) -> float:
    """Fills `folder`, which appears only once its model is checked. Returns the model's error."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as staging:
        model = Model(Path(staging) / folder.name)
        model.folder.mkdir()
        inputs = network.make_inputs(Sizes())
        expected = network.run(inputs)
        exporter.write(network, model)

        session = onnxruntime.InferenceSession(model.onnx)
        got = dict(zip(expected, session.run(list(expected), inputs), strict=True))
        error = worst_error(got, expected)
        if error > FP32_TOLERANCE:
            raise BenchError(
                f"{folder.name}: the export is {error:.1e} from PyTorch's outputs, "
                f"over the tolerance of {FP32_TOLERANCE:.0e}"
            )
        save_arrays(model.inputs, inputs)
        save_arrays(model.expected, expected)
        model.folder.rename(folder)
    return error


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m bench.export", description=__doc__)
    parser.add_argument("models", nargs="*", help="such as resnet50 or bert-base-dynamo (all)")
    wanted = parser.parse_args().models

    recipes = {
        f"{row.name}-{variant}": (row.load, exporter)
        for row in TABLE
        for variant, exporter in row.variants.items()
    }
    for name in select(wanted, recipes):
        folder = models_folder() / name
        if not folder.exists():
            print(f"exporting {name}", file=sys.stderr)
            load, exporter = recipes[name]
            error = export(load(), exporter, folder)
            print(f"{name} is within {error:.1e} of PyTorch", file=sys.stderr)
        print(folder)
    return True


if __name__ == "__main__":
    exit_with(main)
