"""TensorFlow's operators that make, move and pick elements, against NumPy."""

import numpy as np
import pytest
from graph_defs import GraphDef

fixed_and_dynamic = pytest.mark.parametrize("sizes", [None, (-1, -1, -1)], ids=["fixed", "dynamic"])


def subscript(g, x, parts):
    """x[parts] as a StridedSlice. What a mask overrides holds a number that would be wrong."""
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    bounds = []
    for i, part in enumerate(parts if isinstance(parts, tuple) else (parts,)):
        if isinstance(part, slice):
            masks["begin"] |= (part.start is None) << i
            masks["end"] |= (part.stop is None) << i
            bounds.append([1 if n is None else n for n in (part.start, part.stop, part.step)])
        elif isinstance(part, int):
            masks["shrink_axis"] |= 1 << i
            bounds.append([part, part + 1, 1])
        else:
            masks["new_axis" if part is None else "ellipsis"] |= 1 << i
            bounds.append([1, 1, 1])
    attributes = {f"{name}_mask": mask for name, mask in masks.items()}
    return g.StridedSlice(x, *np.int32(bounds).T, **attributes)


@fixed_and_dynamic
def test_strided_slices_are_python_subscripts(sizes, graphweld):
    g = GraphDef()
    name, x = g.input(4, 5, 6, sizes=sizes)
    s = np.s_
    for parts in [
        s[1:3],
        s[-1],
        s[:, 2, ::2],
        s[..., -2:],
        s[None, ..., None, 0],
        s[1, ..., 2, 3],
        s[:, None, None, :-1],
        s[::-1, 3:0:-2, -100:100:4],
        s[100::-3, :1:-1],
        s[-100::-1],
        s[3:1],
        s[0, -5, 5],
    ]:
        g.expect(subscript(g, name, parts), x[parts])
    g.check(graphweld)


@fixed_and_dynamic
def test_cutting_and_joining(sizes, graphweld):
    g = GraphDef()
    name, x = g.input(2, 6, 3, sizes=sizes)
    g.expect(g.Slice(name, [1, 2, 0], [1, -1, 2]), x[1:, 2:, :2])
    g.expect(g.ReverseV2(name, [0, -1]), x[::-1, :, ::-1])
    g.expect(g.Split(1, name, num_split=3) + ":2", x[:, 4:])
    parts = g.SplitV(name, [1, -1, 2], -2, num_split=3)
    g.expect(parts, x[:, :1])
    g.expect(parts + ":1", x[:, 1:4])
    g.expect(g.ConcatV2(parts + ":2", parts + ":0", 1, N=2), x[:, [4, 5, 0]])
    g.expect(g.Concat(2, name, name, N=2), np.concatenate([x, x], 2))
    planes = g.Unpack(name, num=3, axis=-1)
    g.expect(planes + ":1", x[..., 1])
    g.expect(g.Pack(planes + ":2", planes, N=2, axis=-2), np.stack([x[..., 2], x[..., 0]], -2))
    g.check(graphweld)


@fixed_and_dynamic
def test_padding(sizes, graphweld):
    g = GraphDef()
    name, x = g.input(2, 4, 3, sizes=sizes)
    amounts = [[0, 1], [3, 0], [1, 2]]
    g.expect(g.Pad(name, amounts), np.pad(x, amounts))
    g.expect(g.PadV2(name, amounts, 1.5), np.pad(x, amounts, constant_values=1.5))
    for mode in ["REFLECT", "SYMMETRIC"]:
        g.expect(g.MirrorPad(name, amounts, mode=mode), np.pad(x, amounts, mode.lower()))
    g.expect(g.MatrixBandPart(name, -1, 0), np.tril(x))
    g.expect(g.MatrixBandPart(name, 2, 1), np.triu(np.tril(x, 1), -2))
    g.check(graphweld)


@fixed_and_dynamic
def test_reshaping(sizes, graphweld):
    g = GraphDef()
    name, x = g.input(2, 6, 3, sizes=sizes)
    g.expect(g.Reshape(name, [4, -1]), x.reshape(4, 9))
    g.expect(g.Transpose(name, [2, 0, 1]), x.transpose(2, 0, 1))
    g.expect(g.Tile(name, [2, 1, 3]), np.tile(x, [2, 1, 3]))
    g.expect(g.BroadcastTo(name, [2, 2, 6, 3]), np.stack([x, x]))
    wider = g.ExpandDims(g.ExpandDims(name, -1), 1)
    g.expect(wider, x[:, None, ..., None])
    g.expect(g.Squeeze(wider, squeeze_dims=[-1]), x[:, None])
    g.expect(g.Squeeze(wider, squeeze_dims=[]), x)
    g.check(graphweld)


def test_gathers(graphweld):
    g = GraphDef()
    name, x = g.input(2, 3, 4)
    ids = np.int32([[1, 0, 1], [0, 0, 1]])
    indices = g.feed(ids)
    g.expect(g.Gather(name, indices), x[ids])
    g.expect(g.GatherV2(name, indices, -2), x[:, ids])
    g.expect(g.GatherV2(name, 3, 2), x[..., 3])
    for axis in [1, 2]:
        want = np.stack([x[i].take(ids[i], axis - 1) for i in range(2)])
        g.expect(g.GatherV2(name, indices, axis, batch_dims=1), want)
    g.expect(g.GatherNd(name, indices), x[tuple(ids.T)])
    g.expect(g.GatherNd(name, [[1, 2]]), x[1:, 2])
    g.check(graphweld)


def test_making_values(graphweld):
    g = GraphDef()
    ids = g.feed([2, -1, 0, 3])
    rows = np.float32([[1, 1, 5], [1, 1, 1], [5, 1, 1], [1, 1, 1]])
    g.expect(g.OneHot(ids, 3, 5.0, 1.0), rows)
    g.expect(g.OneHot(ids, 3, 5.0, 1.0, axis=0), rows.T)
    g.expect(g.Fill([2, 1], g.feed(2.5)), [[2.5], [2.5]])
    g.expect(g.Range(7, 0, -3), [7, 4, 1])
    g.expect(g.Range(1, g.feed(4), 1), [1, 2, 3])
    g.expect(g.Range(0.5, 1.3, 0.25), [0.5, 0.75, 1, 1.25])
    g.check(graphweld)


def test_shape_subgraphs_fold_over_dynamic_sizes(graphweld):
    g = GraphDef()
    name, x = g.input(2, 6, 5, sizes=(-1, -1, 5))
    shape = g.Shape(name)
    batch, length = subscript(g, shape, 0), g.GatherV2(shape, 1, 0)
    rows = g.Prod(subscript(g, shape, np.s_[:-1]), [0])
    g.expect(g.Reshape(name, g.Pack(rows, -1, N=2)), x.reshape(12, 5))
    halves = g.ConcatV2(g.Pack(batch, g.FloorDiv(length, 2), N=2), [10], 0, N=2)
    g.expect(g.Reshape(name, halves), x.reshape(2, 3, 10))
    g.expect(g.Range(g.FloorMod(length, 4), length, 1), [2, 3, 4, 5])
    g.expect(g.Fill(g.Pack(g.FloorMod(g.Neg(length), 4), N=1), 7), [7, 7])
    g.expect(g.Fill(g.Pack(g.Neg(g.FloorDiv(g.Neg(length), 4)), N=1), 7), [7, 7])
    g.expect(g.StridedSlice(np.arange(9), [1], g.Pack(length, N=1), [2]), np.int64([1, 3, 5]))
    g.expect(g.Sum(name, g.Range(1, g.Rank(name), 1)), x.sum((1, 2)))
    g.expect(g.Size(name), 60)
    g.expect(g.ShapeN(shape, name, N=2, out_type=np.dtype("int64")) + ":1", np.int64([2, 6, 5]))
    g.check(graphweld)


def test_operators_that_hand_on_their_input(graphweld):
    g = GraphDef()
    name, x = g.input(3)
    checked = g.CheckNumerics(g.EnsureShape(name, shape=(-1,)), message="a note")
    g.expect(g.Identity(g.StopGradient(g.PreventGradient(g.Snapshot(checked)))), x)
    g.expect(g.IdentityN([1], name) + ":1", x)
    g.expect(g.PlaceholderWithDefault([4, 5], shape=(2,)), [4, 5])
    g.check(graphweld)
