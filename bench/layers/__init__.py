"""Single layers and short chains, drawn at random and timed beside ONNX Runtime."""
