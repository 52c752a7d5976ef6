"""Reads a page with rapidocr-onnxruntime. Arguments: RESULTS IMAGE."""

import sys

import numpy as np
from rapidocr_onnxruntime import RapidOCR

results, image = sys.argv[1:]
found, _ = RapidOCR()(image)
boxes, lines, scores = zip(*found, strict=True)
np.savez(results, lines=lines, boxes=boxes, scores=scores)
