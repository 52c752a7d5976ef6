"""The node tests of the installed onnx package, and what cases.toml expects of each."""

import tomllib
from pathlib import Path

import numpy as np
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


def inverse_dft(x, axis=1):
    """The stored outputs hold the rounding noise of fp32, up to 2e-7, where the answer is 0."""
    result = np.fft.ifft(x[..., 0].astype(np.float64) + 1j * x[..., 1], axis=int(axis))
    return [np.stack([result.real, result.imag], axis=-1).astype(np.float32)]


def saturating_matmul(a, a_scale, a_zero, b, b_scale, b_zero, scale, zero):
    """The stored outputs wrap around, where the specification says to saturate."""
    sums = (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)
    steps = sums * a_scale.astype(np.float64) * b_scale / scale
    return [np.clip(np.rint(steps) + zero, -128, 127).astype(np.int8)]


# These don't count as passed. They are checked against NumPy instead, at the same tolerances.
MISSTATED = dict.fromkeys(["dft_inverse", "dft_inverse_opset19"], inverse_dft) | {
    f"qlinearmatmul_{rank}D_int8_float{bits}": saturating_matmul
    for rank in (2, 3)
    for bits in (16, 32)
}
PASSING = [name for name in NAMES if name not in REFUSALS and name not in MISSTATED]
