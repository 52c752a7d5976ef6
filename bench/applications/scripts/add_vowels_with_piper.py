"""Adds vowel marks to text with the models in piper-tts. Arguments: RESULTS HEBREW ARABIC."""

import sys

import numpy as np
from piper.hebrew import NakdimonDiacritizer
from piper.tashkeel import TashkeelDiacritizer

results, hebrew, arabic = sys.argv[1:]
np.savez(results, hebrew=NakdimonDiacritizer()(hebrew), arabic=TashkeelDiacritizer()(arabic))
