"""The node tests of the installed onnx package, and what cases.toml expects of each."""

import tomllib
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

# The package computes its cases as they load, and some overflow on purpose.
with warnings.catch_warnings(action="ignore"):
    CASES = {case.name.removeprefix("test_"): case for case in load_model_tests(kind="node")}
NAMES = sorted(CASES)

EXPECTED = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())
BOUND = set(EXPECTED["bound"])
REFUSALS = {name: group for group in EXPECTED["refused"] for name in group["cases"]}
# These don't count as passed. They are checked against another oracle instead.
MISSTATED = {name: group for group in EXPECTED["misstated"] for name in group["cases"]}
INEXACT = {name: group for group in EXPECTED["inexact"] for name in group["cases"]}
DRAWN = EXPECTED["drawn"]
LISTED = REFUSALS | MISSTATED | INEXACT | dict.fromkeys(DRAWN)
PASSING = [name for name in NAMES if name not in LISTED]


def model_of(name):
    return CASES[name].model


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def arrays_of(name, kind):
    """The arrays of the kind "input" or "output", in order."""
    [(inputs, outputs)] = CASES[name].data_sets
    return [as_array(value) for value in (inputs if kind == "input" else outputs)]
