"""Checks models as their makers publish them against ONNX Runtime."""
