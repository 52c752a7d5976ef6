"""Exports PyTorch networks to ONNX. Runs in its own environment, which holds PyTorch."""
