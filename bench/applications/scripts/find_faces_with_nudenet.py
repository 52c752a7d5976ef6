"""Runs nudenet's detector, which also finds faces. Arguments: RESULTS IMAGE..."""

import sys

import numpy as np
from nudenet import NudeDetector

results, *paths = sys.argv[1:]
found = [each for image in NudeDetector().detect_batch(paths) for each in image]
np.savez(
    results,
    classes=[each["class"] for each in found],
    boxes=[each["box"] for each in found],
    scores=[each["score"] for each in found],
)
