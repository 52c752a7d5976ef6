"""Inputs for models that speak or listen, prepared as their own packages do."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.numpy_helper import to_array

from bench.models import Arrays, Cases, cache_folder
from bench.process import output_of
from bench.published.samples import SENTENCES, speech
from bench.published.sources import from_hub, staged
from bench.published.text_cases import padded
from bench.worker import load_as_published

PIPER = "rhasspy/piper-voices"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
SPOKEN = {"short": SENTENCES[0], "long": SENTENCES[1]}

SILERO_WIDTH = 128
SILERO_WARM_FRAMES = 20


def _phonemes(sentence: str) -> str:
    spoken = output_of("espeak-ng", "-q", "--ipa", "-v", "en-us", sentence)
    return " ".join(spoken.split()) + sentence[-1]


def piper_phonemes(_: Path) -> Cases:
    """Both scales of noise are 0, as two engines draw different numbers."""
    ids = json.loads(from_hub(PIPER, f"{PIPER_VOICE}.json").read_text())["phoneme_id_map"]

    def feeds(sentence: str) -> Arrays:
        marks = "_".join(f"^{unicodedata.normalize('NFD', _phonemes(sentence))}$")
        tokens = [token for mark in marks for token in ids[mark]]
        return {
            "input": padded([tokens]),
            "input_lengths": np.array([len(tokens)], np.int64),
            "scales": np.array([0, 1, 0], np.float32),
        }

    return {name: feeds(sentence) for name, sentence in SPOKEN.items()}


def kokoro_voice() -> NDArray[np.float32]:
    """About the mean of the voices that Kokoro was trained on, found from its weights alone.

    Each training step moved a layer's weights by the step of its bias times the voice, so the
    product of the two points at the mean voice. A random voice gives loud noise instead of speech.
    """
    graph = onnx.load(from_hub(KOKORO, "onnx/model.onnx")).graph
    layers = {each.name: to_array(each) for each in graph.initializer if ".fc." in each.name}

    def direction(part: str) -> NDArray[np.float32]:
        products = [
            bias @ layers[name.replace(".bias", ".weight")]
            for name, bias in layers.items()
            if name.startswith(part) and name.endswith(".bias")
        ]
        total = np.sum(products, axis=0)
        return np.asarray(total / np.linalg.norm(total))

    return np.concatenate([direction("decoder."), direction("encoder.predictor.")])[None]


def kokoro_phonemes(_: Path) -> Cases:
    ids = json.loads(from_hub(KOKORO, "tokenizer.json").read_text())["model"]["vocab"]
    voice = {"style": kokoro_voice(), "speed": np.ones(1, np.float32)}
    return {
        name: {"input_ids": padded([[ids[mark] for mark in f"${_phonemes(sentence)}$"]]), **voice}
        for name, sentence in SPOKEN.items()
    }


def kokoro_without_stft(file: str) -> Path:
    """Kokoro with its STFT's result as an input, so that its waveform can be compared."""
    folder = cache_folder() / "exports/kokoro-without-stft"
    if not folder.exists():
        model = onnx.load(from_hub(KOKORO, file))
        [stft] = [node for node in model.graph.node if node.op_type == "STFT"]
        stft.CopyFrom(onnx.helper.make_node("Identity", ["stft"], stft.output))
        model.graph.input.append(_floats("stft", [1, "frames", "bins", 2]))
        with staged(folder) as staging:
            onnx.save(model, staging / "model.onnx")
    return folder / "model.onnx"


def kokoro_phonemes_and_stft(cut_model: Path) -> Cases:
    """With the STFT that ONNX Runtime finds in the whole model."""
    model = onnx.load(from_hub(KOKORO, "onnx/model.onnx"))
    [stft] = [node.output[0] for node in model.graph.node if node.op_type == "STFT"]
    model.graph.output.append(_floats(stft, None))
    return {
        name: feeds | {"stft": load_as_published(model.SerializeToString(), feeds, 1)()[stft]}
        for name, feeds in kokoro_phonemes(cut_model).items()
    }


def _floats(name: str, shape: list[int | str] | None) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def _frames(sound: NDArray[np.float32], rate: int) -> NDArray[np.float32]:
    """Pieces of 32 ms, each after the last 4 ms of the one before."""
    step, context = 32 * rate // 1000, 4 * rate // 1000
    samples = np.pad(sound[:: 16_000 // rate], (context, 0))
    return np.lib.stride_tricks.sliding_window_view(samples, context + step)[::step].copy()


def _stream(model: Path, rate: int, batch: int) -> Arrays:
    """A frame from the middle of speech, with the state that those before it left."""
    frames = np.stack([_frames(sound, rate)[: SILERO_WARM_FRAMES + 1] for sound in speech()], 1)
    feeds = {"state": np.zeros((2, batch, SILERO_WIDTH), np.float32), "sr": np.array(rate)}
    run = load_as_published(model, feeds, threads=1)
    for frame in frames[:-1, :batch]:
        feeds["input"] = frame
        feeds["state"] = run()["stateN"]
    return feeds | {"input": frames[-1, :batch]}


def voice_streams(model: Path) -> Cases:
    return {f"batch{batch}": _stream(model, 16_000, batch) for batch in (1, 4)}


def voice_streams_at_both_rates(model: Path) -> Cases:
    return voice_streams(model) | {"8khz": _stream(model, 8000, 3)}


def voice_recordings(_: Path) -> Cases:
    state = np.zeros((1, 1, SILERO_WIDTH), np.float32)
    pieces = [_frames(sound, 16_000) for sound in speech()[:2]]
    return {f"frames{len(frames)}": {"input": frames, "h": state, "c": state} for frames in pieces}
