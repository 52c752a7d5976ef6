"""Reads words and finds letters with ddddocr's three models. Arguments: RESULTS IMAGE..."""

import sys
from pathlib import Path

import numpy as np
from ddddocr import DdddOcr

results, *paths = sys.argv[1:]
images = [Path(path).read_bytes() for path in paths]
readers = [DdddOcr(show_ad=False), DdddOcr(show_ad=False, beta=True)]
finder = DdddOcr(show_ad=False, det=True, ocr=False)
np.savez(
    results,
    words=[reader.classification(image) for reader in readers for image in images],
    boxes=[box for image in images for box in finder.detection(image)],
)
