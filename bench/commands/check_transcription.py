"""Has espeak-ng speak a sentence, and checks that the Whisper example hears what PyTorch does."""

import re
import sys
import tempfile
from functools import partial
from pathlib import Path

from huggingface_hub import hf_hub_download

from bench.models import exported_models
from bench.process import output_of
from bench.report import attempt, markdown_table

SENTENCE = "The weather is very nice today, so we are going to the park."
# What Whisper-tiny makes of the synthetic voice in PyTorch, with transformers' own features.
HEARD = "But whenever it's married ice today, so we are going to the park."
PUBLISHED = "Xenova/whisper-tiny"
PUBLISHED_FILES = ["onnx/encoder_model.onnx", "onnx/decoder_model_merged.onnx", "tokenizer.json"]

HEADER = ["Model", "Result", "Transcript"]


def _words(text: str) -> list[str]:
    """Speech doesn't settle capitals or punctuation."""
    return re.findall(r"\w+", text.lower())


def _is_right(transcript: str | None) -> bool:
    return transcript is not None and _words(transcript) == _words(HEARD)


def _cells(transcript: str) -> list[str]:
    return ["passed" if _is_right(transcript) else "wrong", transcript]


def check_transcription() -> bool:
    [encoder] = exported_models(["whisper-encoder-torchscript"])
    [decoder] = exported_models(["whisper-decoder-dynamo"])
    files = {
        "Exported, without a cache": [encoder.onnx, decoder.onnx, decoder.tokenizer],
        PUBLISHED: [Path(hf_hub_download(PUBLISHED, name)) for name in PUBLISHED_FILES],
    }
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder) / "sentence.wav"
        output_of("espeak-ng", "-v", "en-us", "-s", 140, "-w", recording, SENTENCE)
        example = partial(output_of, sys.executable, "-m", "examples.transcribe_speech")
        transcripts = {
            name: attempt(name, partial(example, *paths, recording))
            for name, paths in files.items()
        }
    print(f"Spoken: {SENTENCE}", markdown_table(HEADER, transcripts, _cells), sep="\n\n")
    return all(map(_is_right, transcripts.values()))
