"""The operators that become routines of the runtime, against ONNX Runtime and NumPy."""

import numpy as np
import onnx
import pytest
from onnx_models import (
    TARGETS,
    Cases,
    Model,
    assert_agrees_with_onnx_runtime,
    floats,
    ints,
    results,
)

case = Cases()


@case(21)
def best_of_rows(m):
    long = m.floats(2, 3000, sizes=[2, "n"])
    for k in (1, 50, 3000):
        yield from m.TopK(long, ints(k), results=2)
    yield from m.TopK(m.Round(long), m.feed(ints(20)), largest=0, results=2)
    yield from m.TopK(m.floats(8, 70), ints(2), axis=0, results=2)
    yield from m.TopK(m.feed(m.random.integers(-50, 50, (3, 200))), ints(7), results=2)
    for largest in (0, 1):
        yield from m.TopK(m.Round(m.floats(40, 5)), ints(1), largest=largest, results=2)
        short = m.feed(m.random.integers(-3, 3, (6, 20)))
        yield from m.TopK(short, ints(1), axis=0, largest=largest, results=2)


@case(21)
def suppression(m):
    centres_and_sizes = m.random.uniform(1, 9, (2, 300, 4)).astype(np.float32)
    boxes = m.feed(centres_and_sizes, [2, "n", 4])
    scores = m.floats(2, 5, 300, sizes=[2, 5, "n"])
    kept = m.NonMaxSuppression(boxes, scores, ints(np.iinfo(np.int64).max), floats(0.4), floats(1))
    yield from (kept, m.GatherND(scores, kept))
    yield m.NonMaxSuppression(boxes, scores, m.feed(ints(9)), floats(0.5), center_point_box=1)
    yield m.NonMaxSuppression(boxes, scores, ints(9), floats(0.5), floats(99))
    yield m.NonMaxSuppression(boxes, scores)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("build", "opset"), case)
def test_agrees_with_onnx_runtime(build, opset, target, tmp_path):
    assert_agrees_with_onnx_runtime(build, opset, target, tmp_path)


def as_numbers(x):
    wide = x.astype(np.float64)
    return wide[..., 0] + 1j * wide[..., 1] if x.shape[-1] == 2 else wide[..., 0]


def as_parts(terms):
    return np.stack([terms.real, terms.imag], -1)


def transforms(m):
    """Yields each output with what NumPy gives for it."""
    for length in (1, 20, 97, 400, 16381, 16384):
        real, both = m.weights(2, length, 1), m.weights(2, length, 2)
        yield m.DFT(m.feed(real), onesided=1), as_parts(np.fft.rfft(as_numbers(real)))
        dynamic = m.feed(both, [2, f"n{length}", 2])
        yield m.DFT(dynamic, inverse=1), as_parts(np.fft.ifft(as_numbers(both)))

    x = m.weights(2, 90, 3, 2).astype(np.float64)
    for length in (12, 75, 128):
        output = m.DFT(m.feed(x), m.feed(np.array(length)), np.array(1))
        yield output, as_parts(np.fft.fft(as_numbers(x), length, 1))
    output = m.DFT(m.feed(x), np.array(178), np.array(1), inverse=1, onesided=1)
    yield output, np.fft.irfft(as_numbers(x), 178, 1)[..., None]

    signal = m.weights(2, 1000, 1)
    for length in (20, 400):
        window = m.weights(length)
        frames = np.lib.stride_tricks.sliding_window_view(as_numbers(signal), length, 1)[:, ::160]
        output = m.STFT(m.feed(signal, [2, "samples", 1]), np.array(160), window)
        yield output, as_parts(np.fft.rfft(frames * window))


@pytest.mark.parametrize("target", TARGETS)
def test_fourier_transforms_round_only_their_results(target, tmp_path):
    model = Model(20)
    want = dict(transforms(model))
    onnx.save(model.proto(*want), tmp_path / "model.onnx")
    got = results(tmp_path / "model.onnx", model.feeds, tmp_path, "--target", target)
    for name, terms in want.items():
        assert got[name].shape == terms.shape, name
        step = np.finfo(got[name].dtype).eps
        np.testing.assert_allclose(got[name], terms, step, 1e-13 * abs(terms).max(), err_msg=name)
