"""Speaks with piper-tts. Arguments: RESULTS VOICE TEXT."""

import sys

import numpy as np
from piper import PiperVoice, SynthesisConfig

results, model, text = sys.argv[1:]
voice = PiperVoice.load(model)

# With its usual noise no two runs are alike, so that sound can't be compared.
if not all(chunk.audio_float_array.std() > 0.01 for chunk in voice.synthesize(text)):
    sys.exit("the voice is silent")
chunks = voice.synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0))
np.savez(results, sound=np.concatenate([chunk.audio_float_array for chunk in chunks]))
