"""Declares shapes as carelessly as exporters do, but never so that a run's inputs are refused."""

from onnx import helper

from tests.random_onnx.oracle import tensor_type

_NAMES = ["batch", "sequence", "height", "width", "channels", "past_sequence + 1"]
_NO_NAMES = ["?", "?", "None", "*", "-1", -1, None]


class Declarations:
    """One file's habits: how much is dynamic, and how often a name is false or missing."""

    def __init__(self, b):
        self.b = b
        self.true_names = {}
        self.needlessly_dynamic = b.choose(0.1, 0.4, 1)
        self.false_names = b.choose(0, 0.3, 0.8)
        self.missing_names = b.choose(0, 0.3, 0.3, 1)
        self.missing_ranks = b.choose(0, 0, 0, 0.2)
        self.no_name = b.choose(*_NO_NAMES)

    def _size(self, sizes):
        b = self.b
        if len(set(sizes)) == 1 and not b.chance(self.needlessly_dynamic):
            return sizes[0]
        if b.chance(self.missing_names):
            return self.no_name if b.chance(0.8) else b.choose(*_NO_NAMES)
        if b.chance(self.false_names):
            return b.choose(*_NAMES[:3])
        count = len(self.true_names)
        return self.true_names.setdefault(sizes, _NAMES[count] if count < 6 else f"unk__{count}")

    def _port(self, value, missing_rank):
        shapes = [array.shape for array in value.arrays.values()]
        shape = None
        if len(set(map(len, shapes))) == 1 and not self.b.chance(missing_rank):
            shape = [self._size(sizes) for sizes in zip(*shapes, strict=True)]
        return helper.make_tensor_value_info(value.name, tensor_type(value.dtype), shape)

    def input(self, value):
        return self._port(value, self.missing_ranks)

    def inner(self, value):
        return self._port(value, 0.2)

    def output(self, value):
        """It may have the sizes of one run, as if traced. No node may read it, or it misleads."""
        if self.b.chance(0.1):
            traced = value.arrays[0].shape
            return helper.make_tensor_value_info(value.name, tensor_type(value.dtype), traced)
        return self._port(value, 0.3)
