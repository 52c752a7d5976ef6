"""Tells the types of files with magika. Arguments: RESULTS FILE..."""

import sys

import numpy as np
from magika import Magika

results, *paths = sys.argv[1:]
found = Magika().identify_paths(paths)
np.savez(
    results,
    types=[str(each.output.label) for each in found],
    scores=[each.score for each in found],
)
