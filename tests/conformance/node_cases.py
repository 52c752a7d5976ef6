"""The node tests of the installed onnx package, and what cases.toml expects of each."""

import tomllib
from pathlib import Path

import onnx
from onnx import numpy_helper

FOLDER = Path(onnx.__file__).parent / "backend/test/data/node"
NAMES = sorted(case.name.removeprefix("test_") for case in FOLDER.iterdir())

EXPECTED = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())
BOUND = set(EXPECTED["bound"])
REFUSALS = {name: group for group in EXPECTED["refused"] for name in group["cases"]}


def model_of(name):
    return onnx.load(FOLDER / f"test_{name}/model.onnx")


def arrays_of(name, kind):
    """The arrays of the kind "input" or "output", in order."""
    [data] = (FOLDER / f"test_{name}").glob("test_data_set_*")
    paths = [data / f"{kind}_{i}.pb" for i in range(len(list(data.glob(f"{kind}_*.pb"))))]
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]
