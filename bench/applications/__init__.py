"""Runs applications that were written for ONNX Runtime, on it and on graphweld."""
