"""Transcribes a recording with Whisper, greedily, in pieces of 30 seconds.

The decoder may be a plain one, which reads the whole text at each step, or a published "merged"
one, which keeps a KV cache.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray
from tokenizers import Tokenizer

import graphweld

Floats = NDArray[np.floating]

RATE = 16_000
PIECE = 30 * RATE
WINDOW = 400
HOP = 160
BANDS = 80
MOST_TOKENS = 448


def read_audio(path: Path) -> Floats:
    """One channel at Whisper's rate, whatever the file has."""
    channels, rate = soundfile.read(path, always_2d=True)
    length = len(channels) * RATE // rate
    if length == 0:
        return np.zeros(0)
    return np.fft.irfft(np.fft.rfft(channels.mean(axis=1), norm="forward"), length, norm="forward")


def mel_filters() -> Floats:
    """Triangles of unit area, evenly spaced on a scale that is linear to 1 kHz (15 mels)."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / log_step, BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.stack([np.interp(hertz, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners])


def log_mel(piece: Floats) -> Floats:
    """The encoder's input for up to 30 seconds of sound: 80 bands by 3,000 frames."""
    padded = np.pad(np.pad(piece, (0, PIECE - len(piece))), WINDOW // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[:PIECE:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    level = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    return np.asarray((np.maximum(level, level.max() - 8) + 4) / 4, np.float32)


def compile_decoder(model: Path, **options: Any) -> graphweld.Program:
    """With its caches as state, if it has any."""
    try:
        return graphweld.compile(model, state="auto", last=["logits"], **options)
    except graphweld.Error:
        return graphweld.compile(model, last=["logits"], **options)


def decode(
    decoder: graphweld.Program, audio: Floats, prompt: Sequence[int], end: int
) -> Iterator[int]:
    """The likeliest next token, again and again, until it is `end` or the text is full."""
    stream, tokens = decoder.stream(), list(prompt)
    while len(tokens) < MOST_TOKENS:
        # A plain decoder has no state, so its stream's length stays 0.
        fresh = np.array([tokens[stream.length :]], np.int64)
        feeds = {"input_ids": fresh, "encoder_hidden_states": audio}
        if decoder.states:
            feeds["use_cache_branch"] = np.array([stream.length > 0])
        # The tokens after `end` are languages, tasks and timestamps, not text.
        token = int(stream.run(feeds)["logits"][0, -1, : end + 1].argmax())
        if token == end:
            return
        yield token
        tokens.append(token)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder", type=Path, help="an .onnx file")
    parser.add_argument("decoder", type=Path, help="an .onnx file")
    parser.add_argument("tokenizer", type=Path, help="their tokenizer.json")
    parser.add_argument("recording", type=Path, help="a WAV, FLAC, Ogg or MP3 file")
    parser.add_argument("--language", default="en", help="the code of the one spoken (en)")
    options = parser.parse_args(arguments)

    tokenizer = Tokenizer.from_str(options.tokenizer.read_text("utf-8"))
    marks = ["startoftranscript", options.language, "transcribe", "notimestamps", "endoftext"]
    tokens = []
    for mark in marks:
        token = tokenizer.token_to_id(f"<|{mark}|>")
        if token is None:
            parser.error(f"{options.tokenizer} has no token <|{mark}|>")
        tokens.append(token)
    *prompt, end = tokens
    sound = read_audio(options.recording)

    shapes = {"input_features": (1, BANDS, PIECE // HOP)}
    encoder = graphweld.compile(options.encoder, shapes=shapes, outputs=["last_hidden_state"])
    decoder = compile_decoder(options.decoder)
    for start in range(0, len(sound), PIECE):
        features = log_mel(sound[start : start + PIECE])
        audio = encoder.run({"input_features": features[None]})["last_hidden_state"]
        print(tokenizer.decode(list(decode(decoder, audio, prompt, end))).strip(), flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (graphweld.Error, OSError, soundfile.SoundFileError) as error:
        sys.exit(f"error: {error}")
