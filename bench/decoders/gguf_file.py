"""Writes a Llama in llama.cpp's format. It gets no tokenizer, as every engine is fed numbers."""

from pathlib import Path

import gguf
import numpy as np

from bench.decoders.llama import BLOCK, Architecture, Blocks, Weights


def _q4_0(blocks: Blocks) -> np.ndarray:
    """A block is its scale and then its codes, of which the first 16 are the bytes' low halves."""
    codes = blocks.codes()
    pairs = codes[..., : BLOCK // 2] | codes[..., BLOCK // 2 :] << 4
    joined = np.concatenate([blocks.scales[..., None].view(np.uint8), pairs], axis=-1)
    return joined.reshape(len(joined), -1)


def _pair_for_rotation(rows: np.ndarray, head_size: int) -> np.ndarray:
    """llama.cpp rotates neighbouring channels together, where the others pair a head's halves."""
    return rows.reshape(-1, 2, head_size // 2, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def write_gguf(path: Path, sizes: Architecture, weights: Weights) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(sizes.layers)
    writer.add_embedding_length(sizes.width)
    writer.add_feed_forward_length(sizes.hidden)
    writer.add_head_count(sizes.heads)
    writer.add_head_count_kv(sizes.kv_heads)
    writer.add_vocab_size(sizes.vocabulary)
    writer.add_context_length(sizes.positions)
    writer.add_layer_norm_rms_eps(sizes.epsilon)
    writer.add_rope_freq_base(sizes.rope_base)
    writer.add_tokenizer_model("none")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, sizes.layers)
    for name, tensor in weights.items():
        rows = _q4_0(tensor) if isinstance(tensor, Blocks) else tensor
        if name.endswith(("q_proj", "k_proj")):
            rows = _pair_for_rotation(rows, sizes.head_size)
        kind = gguf.GGMLQuantizationType.Q4_0 if isinstance(tensor, Blocks) else None
        writer.add_tensor(f"{names[name]}.weight", rows, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
