"""Models and arrays with the quirks that they have when people bring them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import graphweld as gw
from tests.cli import models
from tests.python.support import assert_is_dense


@pytest.mark.parametrize("name", ["my models/modèle final.onnx", "MODEL.ONNX", "模型/-x.Onnx"])
def test_any_path(graphweld, name):
    path = Path(name).absolute()
    path.parent.mkdir(exist_ok=True)
    proto = onnx.load(models.dense())
    external = {"save_as_external_data": True, "size_threshold": 0, "location": "poids é.DATA"}
    onnx.save(proto, path, format="protobuf", **external)
    graphweld("compile", path, "-o", path.with_suffix(".WELD"))
    x = models.dense_input(2)
    with path.with_suffix(".NPZ").open("wb") as file:
        np.savez(file, x=x)
    graphweld("run", path.with_suffix(".WELD"), "--inputs", file.name, "-o", "ré sultat.npz")
    np.testing.assert_allclose(np.load("ré sultat.npz")["y"], models.dense_output(x), 1e-5, 1e-6)


@pytest.mark.parametrize("size", [None, -1])
def test_a_size_with_no_name_is_dynamic(size):
    proto = onnx.load(models.dense())
    proto.graph.input[0].CopyFrom(models.port("x", "f4", [size, 4]))
    program = gw.compile(proto)
    assert_is_dense(program, 1)
    assert_is_dense(program, 7)


def test_stale_annotations_are_ignored():
    proto = onnx.load(models.dense())
    proto.graph.value_info.append(models.port("product", "i8", [1, 99, 2]))
    proto.graph.output[0].CopyFrom(models.port("y", "f4", [1, 1000]))
    assert_is_dense(gw.compile(proto))


def test_over_2_gb_of_external_data(graphweld):
    """The file is sparse, and the table starts past 32 bits of offset."""
    rows, width, offset = 540_000, 1024, 2**32 + 64
    last = np.arange(width, dtype=np.float32)
    with Path("table.bin").open("wb") as file:
        file.seek(offset + 4 * (rows - 1) * width)
        file.write(last.tobytes())
    proto = onnx.load(models.embedding())
    table = TensorProto(name="table", data_type=TensorProto.FLOAT, dims=[rows, width])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    table.external_data.add(key="offset", value=str(offset))
    proto.graph.initializer[0].CopyFrom(table)
    Path("large.onnx").write_bytes(proto.SerializeToString())

    np.savez("in.npz", ids=[0, rows - 1], gain=np.float32([[1], [2]]))
    graphweld("run", "large.onnx", "--inputs", "in.npz", "-o", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["y"], [0 * last, 2 * last])


@pytest.mark.parametrize(("given", "wanted"), [("float64", "float32"), ("int32", "int64")])
def test_a_near_type_is_told_how_to_convert(graphweld, given, wanted):
    np.savez("in.npz", x=np.zeros(2, given))
    assert graphweld.error("run", models.copy(wanted, [2]), "--inputs", "in.npz") == (
        f"error: input 'x': expected {wanted} elements, but found {given}. "
        f"Convert the array first, in NumPy with .astype('{wanted}')"
    )


def test_a_name_that_an_archive_would_cut_is_refused(graphweld):
    model = models.copy("f4", [1], result="y\0z")
    assert "can't hold a zero byte" in graphweld.error("run", model, "--fill", "x=1", "-o", "o.npz")
    assert not Path("o.npz").exists()


def test_names_never_reach_the_code(graphweld):
    name = '") {} llvm.func @evil \\\n%0'
    nodes = [helper.make_node("Neg", [name], ["y"], name=name)]
    ports = [models.port(name, "f4", [name])], [models.port("y", "f4", [name])]
    model = models.save("names.onnx", nodes, *ports)
    for stage in ("mlir", "asm"):
        assert "evil" not in graphweld("explain", model, "--emit", stage).stdout
    assert gw.compile(model).run({name: np.float32([1, 2])})["y"].tolist() == [-1, -2]
