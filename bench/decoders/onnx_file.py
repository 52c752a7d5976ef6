"""Writes a 4-bit Llama with the operators that onnxruntime-genai's model builder uses on a CPU."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from bench.decoders.llama import BLOCK, Architecture, Blocks, Weights

MICROSOFT = "com.microsoft"
_PAGE = 4096


def cache_names(sizes: Architecture) -> dict[str, str]:
    """The output that continues each cache input."""
    return {
        f"past_key_values.{layer}.{part}": f"present.{layer}.{part}"
        for layer in range(sizes.layers)
        for part in ("key", "value")
    }


class _Builder:
    def __init__(self, sizes: Architecture, weights: Weights, data: BinaryIO) -> None:
        self.sizes, self.weights, self.data = sizes, weights, data
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []

    def stored(self, name: str, array: NDArray[Any]) -> str:
        """Puts an array in the data file, at an offset from which an engine can map it."""
        self.data.write(bytes(-self.data.tell() % _PAGE))
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, data_type=kind, dims=array.shape)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": Path(self.data.name).name, "offset": self.data.tell()}
        for key, value in (place | {"length": array.nbytes}).items():
            tensor.external_data.add(key=key, value=str(value))
        self.data.write(np.ascontiguousarray(array).data)
        self.tensors.append(tensor)
        return name

    def integers(self, name: str, value: int | list[int]) -> str:
        return self.node("Constant", name, [], value=numpy_helper.from_array(np.array(value)))

    def node(self, op: str, name: str, inputs: list[str], *more: str, **attributes: Any) -> str:
        """`name` is that of the first output, and `more` those of the others."""
        self.nodes.append(helper.make_node(op, inputs, [name, *more], f"{name}/{op}", **attributes))
        return name

    def matrix(self, name: str) -> Blocks:
        blocks = self.weights[name]
        assert isinstance(blocks, Blocks)
        return blocks

    def project(self, name: str, x: str, *matrices: str) -> str:
        """By the matrices side by side, or by that of the result's name."""
        parts = [self.matrix(each) for each in matrices or [name]]
        pairs = np.concatenate([part.pairs for part in parts])
        scales = np.concatenate([part.scales for part in parts]).astype(np.float32)
        inputs = [x, self.stored(f"{name}.weight_Q4", pairs), self.stored(f"{name}.scales", scales)]
        form = {"K": scales.shape[1] * BLOCK, "N": len(scales), "bits": 4, "block_size": BLOCK}
        return self.node("MatMulNBits", name, inputs, domain=MICROSOFT, accuracy_level=4, **form)

    def norm(self, name: str, residual: str, update: str | None) -> tuple[str, str]:
        """The normalised sum of the two, and the sum."""
        gains = self.stored(f"{name}.weight", np.asarray(self.weights[name]))
        epsilon = self.sizes.epsilon
        if update is None:
            op, inputs = "SimplifiedLayerNormalization", [residual, gains]
            return self.node(op, name, inputs, epsilon=epsilon, axis=-1, stash_type=1), residual
        op, inputs = "SkipSimplifiedLayerNormalization", [residual, update, gains]
        more = [] if name == "model.norm" else ["", "", f"{name}.sum"]
        return self.node(op, name, inputs, *more, domain=MICROSOFT, epsilon=epsilon), f"{name}.sum"

    def positions(self) -> list[str]:
        """The last inputs of each attention: two lengths from the mask, and the rotary tables."""
        ones = self.integers("ones", [1])
        counts = self.node("ReduceSum", "counts", ["attention_mask", ones], keepdims=0)
        last = self.node("Sub", "last", [counts, ones])
        shape = self.node("Shape", "mask_shape", ["attention_mask"])
        total = self.node("Gather", "total", [shape, self.integers("one", 1)], axis=0)
        sizes = self.sizes
        rates = sizes.rope_base ** -(np.arange(0, sizes.head_size, 2) / sizes.head_size)
        angles = np.outer(np.arange(sizes.positions), rates)
        return [
            self.node("Cast", "seqlens_k", [last], to=TensorProto.INT32),
            self.node("Cast", "total_seq_len", [total], to=TensorProto.INT32),
            self.stored("cos_cache", np.cos(angles).astype(np.float32)),
            self.stored("sin_cache", np.sin(angles).astype(np.float32)),
        ]

    def attention(self, layer: int, x: str, positions: list[str]) -> str:
        name = f"model.layers.{layer}.self_attn"
        packed = self.project(f"{name}.qkv_proj", x, *(f"{name}.{part}_proj" for part in "qkv"))
        past = [f"past_key_values.{layer}.key", f"past_key_values.{layer}.value"]
        mixed = self.node(
            "GroupQueryAttention",
            name,
            [packed, "", "", *past, *positions],
            f"present.{layer}.key",
            f"present.{layer}.value",
            domain=MICROSOFT,
            num_heads=self.sizes.heads,
            kv_num_heads=self.sizes.kv_heads,
            scale=self.sizes.head_size**-0.5,
            local_window_size=-1,
            softcap=0.0,
            do_rotary=1,
            rotary_interleaved=0,
        )
        return self.project(f"{name}.o_proj", mixed)

    def feed_forward(self, name: str, x: str) -> str:
        gate, up = self.project(f"{name}.gate_proj", x), self.project(f"{name}.up_proj", x)
        active = self.node("Mul", f"{name}.silu", [gate, self.node("Sigmoid", f"{name}.s", [gate])])
        return self.project(f"{name}.down_proj", self.node("Mul", name, [active, up]))

    def decoder(self, only_last: bool) -> None:
        positions = self.positions()
        table = self.stored("model.embed_tokens.weight", self.matrix("model.embed_tokens").floats())
        residual, update = self.node("Gather", "embedded", [table, "input_ids"]), None
        for layer in range(self.sizes.layers):
            name = f"model.layers.{layer}"
            x, residual = self.norm(f"{name}.input_layernorm", residual, update)
            update = self.attention(layer, x, positions)
            x, residual = self.norm(f"{name}.post_attention_layernorm", residual, update)
            update = self.feed_forward(f"{name}.mlp", x)
        x, _ = self.norm("model.norm", residual, update)
        if only_last:
            x = self.node("Gather", "last_row", [x, self.integers("minus_one", -1)], axis=1)
            x = self.node("Unsqueeze", "last_rows", [x, "ones"])
        self.project("logits", x, "lm_head")


def write_onnx(path: Path, sizes: Architecture, weights: Weights, only_last: bool = False) -> None:
    """`only_last` is the builder's `prune_lm_head`. The data file is the same either way."""
    with (path.parent / "model.onnx.data").open("wb") as data:
        builder = _Builder(sizes, weights, data)
        builder.decoder(only_last)

    def port(name: str, kind: int, *shape: str | int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, ["batch_size", *shape])

    def cache(name: str, length: str) -> onnx.ValueInfoProto:
        return port(name, TensorProto.FLOAT, sizes.kv_heads, length, sizes.head_size)

    caches = cache_names(sizes)
    inputs = [
        port("input_ids", TensorProto.INT64, "sequence_length"),
        port("attention_mask", TensorProto.INT64, "total_sequence_length"),
        *(cache(name, "past_sequence_length") for name in caches),
    ]
    outputs = [
        port("logits", TensorProto.FLOAT, 1 if only_last else "sequence_length", sizes.vocabulary),
        *(cache(name, "total_sequence_length") for name in caches.values()),
    ]
    graph = helper.make_graph(builder.nodes, "llama", inputs, outputs, builder.tensors)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
