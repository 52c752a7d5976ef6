"""Finds speech with faster-whisper's voice detector. Arguments: RESULTS RECORDING..."""

import sys

import numpy as np
from faster_whisper.audio import decode_audio
from faster_whisper.vad import VadOptions, get_speech_timestamps

results, *paths = sys.argv[1:]
pause = np.zeros(16_000, np.float32)
sound = np.concatenate([piece for path in paths for piece in (decode_audio(path), pause)])
spans = get_speech_timestamps(sound, VadOptions(min_silence_duration_ms=300, speech_pad_ms=30))
np.savez(results, spans=[(span["start"], span["end"]) for span in spans])
