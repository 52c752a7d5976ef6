"""How arrays go into a run and come out of it."""

import re
import sys
import tracemalloc
from types import MappingProxyType

import ml_dtypes
import numpy as np
import pytest

import graphweld as gw
from tests.cli import models

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", ml_dtypes.bfloat16]


class Foreign:
    """A tensor that offers nothing but DLPack."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **keywords):
        return self._array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


LAYOUTS = {
    "columns first": np.asfortranarray,
    "every other": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "backwards": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(">f4"),
    "unaligned": unaligned,
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "list": np.ndarray.tolist,
    "DLPack": Foreign,
    "strided DLPack": lambda x: Foreign(np.asfortranarray(x)),
    "read-only DLPack": lambda x: Foreign(np.broadcast_to(x, x.shape)),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_result(dense, layout):
    x = models.dense_input(6)
    got = dense.run(MappingProxyType({"x": layout(x)}))["y"]
    np.testing.assert_allclose(got, models.dense_output(x), 1e-5, 1e-6)


@pytest.mark.parametrize("dtype", TYPES, ids=lambda dtype: np.dtype(dtype).name)
def test_every_element_type(dtype):
    x = np.array([0, 1, 100], dtype)
    y = gw.compile(models.copy(dtype, ["n"])).run({"x": x})["y"]
    assert (y.dtype, y.tolist()) == (x.dtype, x.tolist())


def test_scalars_and_empty_arrays(dense):
    program = gw.compile(models.copy("i8", []))
    for x in (7, np.int64(7), np.array(7, np.longlong)):
        y = program.run({"x": x})["y"]
        assert (y.shape, y) == ((), 7)
    assert dense.run({"x": np.zeros((0, 4), "f4")})["y"].shape == (0, 3)


def test_a_list_is_never_rounded_or_wrapped():
    program = gw.compile(models.copy("i1", ["n"]))
    for x, text in [([1.5], "but found float64"), ([300], "300"), ([[1], []], "can't make")]:
        with pytest.raises(gw.Error, match=f"input 'x': .*{text}"):
            program.run({"x": x})


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_contiguous_arrays_are_not_copied(dense, wrap):
    x, y = models.dense_input(100_000), np.empty((100_000, 3), "f4")

    def allocated(x):
        tracemalloc.start()
        dense.run({"x": wrap(x)}, out={"y": wrap(y)})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert allocated(x) < x.nbytes / 10
    np.testing.assert_allclose(y, models.dense_output(x), 1e-5, 1e-5)
    assert allocated(np.asfortranarray(x)) >= x.nbytes


def test_a_later_run_leaves_results_alone(dense):
    inputs = [models.dense_input(3) * np.float32(scale) for scale in range(4)]
    buffer = np.empty((3, 3), "f4")
    results = [dense.run({"x": inputs[0]}, out={"y": buffer})["y"]]
    results += [dense.run({"x": x})["y"] for x in inputs[1:]]
    assert results[0] is buffer
    for x, y in zip(inputs, results, strict=True):
        np.testing.assert_allclose(y, models.dense_output(x), 1e-5, 1e-6)


def test_a_large_result_lends_its_memory_only_once_it_is_dropped(dense):
    x = models.dense_input(50_021)
    first = dense.run({"x": x})["y"]
    address, view = first.ctypes.data, first[1:]
    del first
    second = dense.run({"x": 2 * x})["y"]
    np.testing.assert_allclose(view, models.dense_output(x)[1:], 1e-5, 1e-5)
    del view
    third = dense.run({"x": 3 * x})["y"]
    assert third.ctypes.data == address
    second.resize((2 * len(x), 3), refcheck=False)
    np.testing.assert_allclose(second[: len(x)], models.dense_output(2 * x), 1e-5, 1e-4)
    np.testing.assert_allclose(third, models.dense_output(3 * x), 1e-5, 1e-4)


def test_a_strided_destination_gets_only_its_own_elements(dense):
    x, wide = models.dense_input(2), np.full((2, 6), -1, "f4")
    dense.run({"x": x}, out={"y": wide[:, ::2]})
    np.testing.assert_allclose(wide[:, ::2], models.dense_output(x), 1e-5, 1e-6)
    assert (wide[:, 1::2] == -1).all()


@pytest.mark.parametrize("wrap", [np.asarray, Foreign])
def test_a_run_keeps_no_references(dense, wrap):
    x, y = models.dense_input(2), np.empty((2, 3), "f4")
    before = sys.getrefcount(x), sys.getrefcount(y)
    dense.run({"x": wrap(x)}, out={"y": wrap(y)})
    with pytest.raises(gw.Error):
        dense.run({"x": wrap(x)}, out={"y": wrap(x)})
    assert (sys.getrefcount(x), sys.getrefcount(y)) == before


@pytest.mark.parametrize(
    "feeds",
    [
        {"X": np.zeros((2, 4), "f4")},
        {"x": np.zeros((2, 4), "f4"), "extra": np.zeros(1)},
        {"x": np.zeros((2, 4))},
        {"x": np.zeros((2, 5), "f4")},
        {"x": np.zeros(4, "f4")},
    ],
    ids=["name", "extra", "type", "size", "rank"],
)
def test_a_wrong_input_gets_the_commands_message(dense, graphweld, feeds):
    with pytest.raises(gw.Error) as raised:
        dense.run(feeds)
    np.savez("in.npz", **feeds)
    assert f"error: {raised.value}" == graphweld.error("run", "dense.onnx", "--inputs", "in.npz")


@pytest.mark.parametrize(
    ("feeds", "text"),
    [
        ({}, "input 'x' is missing: expected float32[batch, 4]"),
        ({"x": ["text"]}, "input 'x': expected float32 elements, but found string"),
        ({"x": None}, "input 'x': expected float32 elements, but found object"),
        ({"x": Foreign(np.zeros(2, "c8"))}, "but found complex64"),
        ({0: 1}, "expected a name, but found 0"),
        (np.zeros((2, 4), "f4"), "feeds: expected a dict of arrays by name"),
    ],
)
def test_other_wrong_feeds_are_refused_even_after_a_good_run(dense, feeds, text):
    dense.run({"x": models.dense_input(2)})
    with pytest.raises(gw.Error, match=re.escape(text)):
        dense.run(feeds)


@pytest.mark.parametrize(
    ("out", "text"),
    [
        ({"z": np.zeros((2, 3), "f4")}, "no output named 'z'"),
        ({"y": np.zeros((2, 3))}, "output 'y': expected float32 elements, but found float64"),
        ({"y": np.zeros((3, 2), "f4")}, "expected the shape [2, 3], but found [3, 2]"),
        ({"y": np.broadcast_to(np.zeros((2, 3), "f4"), (2, 3))}, "read-only"),
        ({"y": Foreign(np.broadcast_to(np.zeros((2, 3), "f4"), (2, 3)))}, "writable"),
        ({"y": [0] * 6}, "output 'y': expected an array, but found list"),
    ],
)
def test_a_wrong_destination(dense, out, text):
    with pytest.raises(gw.Error, match=re.escape(text)):
        dense.run({"x": models.dense_input(2)}, out=out)


def test_a_destination_must_not_overlap_an_input(dense):
    x = models.dense_input(2)
    with pytest.raises(gw.Error, match="overlaps input 'x'"):
        dense.run({"x": x}, out={"y": x.reshape(-1)[2:].reshape(2, 3)})
    np.testing.assert_array_equal(x, models.dense_input(2))


def test_a_program_works_after_a_failed_run():
    program, gain = gw.compile(models.embedding()), np.ones((1, 1), "f4")
    with pytest.raises(gw.Error, match="out of range"):
        program.run({"ids": [5], "gain": gain})
    np.testing.assert_array_equal(program.run({"ids": [4], "gain": gain})["y"], models.TABLE[4:])
