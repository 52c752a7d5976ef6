"""Reads a page with rapidocr and the models that it ships. Arguments: RESULTS IMAGE."""

import sys
from importlib.resources import files

import numpy as np
from rapidocr import RapidOCR

results, image = sys.argv[1:]
models = files("rapidocr") / "models"
paths = {
    "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
    "Cls.model_path": str(models / "ch_ppocr_mobile_v2.0_cls_mobile.onnx"),
    "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
}
page = RapidOCR(params=paths)(image)
np.savez(results, lines=page.txts, boxes=page.boxes, scores=page.scores)
