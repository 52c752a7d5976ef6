"""Exports the frozen TensorFlow models into the cache, with TensorFlow's own results."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.errors import exit_with
from bench.export.frozen.bert import bert_base
from bench.export.frozen.graph import FrozenGraph
from bench.export.frozen.images import classifier
from bench.models import Model, models_folder, save_arrays, select

TABLE: dict[str, Callable[[], FrozenGraph]] = {
    "mobilenetv1-frozen": partial(classifier, "MobileNet", 224),
    "resnet50v2-frozen": partial(classifier, "ResNet50V2", 224),
    "nasnet-large-frozen": partial(classifier, "NASNetLarge", 331),
    "bert-base-frozen": bert_base,
}


def export(graph: FrozenGraph, folder: Path) -> None:
    """Fills `folder`, which appears only once it is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as staging:
        model = Model(Path(staging) / folder.name)
        model.folder.mkdir()
        model.frozen_graph.write_bytes(graph.data)
        save_arrays(model.inputs, graph.inputs)
        save_arrays(model.expected, graph.run())
        model.folder.rename(folder)


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m bench.export.frozen", description=__doc__)
    parser.add_argument("models", nargs="*", help="such as mobilenetv1 or bert-base (all)")
    for name in select(parser.parse_args().models, TABLE):
        folder = models_folder() / name
        if not folder.exists():
            print(f"exporting {name}", file=sys.stderr)
            export(TABLE[name](), folder)
        print(folder)
    return True


if __name__ == "__main__":
    exit_with(main)
