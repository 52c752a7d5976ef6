"""Speaks with kokoro-onnx. Arguments: RESULTS MODEL VOICES TEXT."""

import sys

import numpy as np
from kokoro_onnx import Kokoro

results, model, voices, text = sys.argv[1:]
kokoro = Kokoro(model, voices)
sound, _ = kokoro.create(text, voice=kokoro.get_voices()[0], trim=False)
np.savez(results, sound=sound)
