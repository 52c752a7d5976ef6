"""Whisper's two halves, with the inputs and outputs of those that are published as ONNX files."""

import numpy as np
import torch
import transformers

from bench.export.networks import Network, Positional, Sizes
from bench.export.random_weights import indices, normal
from bench.models import Arrays

DECODER_TOKENS = 32


def whisper_encoder(repository: str) -> Network:
    model = transformers.WhisperModel.from_pretrained(repository)
    frames = 2 * model.config.max_source_positions

    def make_inputs(sizes: Sizes) -> Arrays:
        # Scaled log-mel features lie between about -1 and 1.
        return {"input_features": np.tanh(normal(sizes.batch, model.config.num_mel_bins, frames))}

    outputs = ["last_hidden_state"]
    return Network(Positional(model.encoder, ["input_features"], outputs), make_inputs, outputs)


def whisper_decoder(repository: str) -> Network:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(repository)
    config = model.config

    def make_inputs(sizes: Sizes) -> Arrays:
        length = sizes.sequence or DECODER_TOKENS
        return {
            "input_ids": indices(config.vocab_size, sizes.batch, length),
            "encoder_hidden_states": normal(
                sizes.batch, config.max_source_positions, config.d_model
            ),
        }

    axes = {name: {1: "sequence"} for name in ("input_ids", "logits")}
    return Network(_Decoder(model).eval(), make_inputs, ["logits"], axes, tokenizer=repository)


class _Decoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.decoder = model.get_decoder()
        self.projection = model.get_output_embeddings()

    def forward(self, tokens: torch.Tensor, audio: torch.Tensor) -> torch.Tensor:
        states = self.decoder(input_ids=tokens, encoder_hidden_states=audio, use_cache=False)
        return self.projection(states.last_hidden_state)
