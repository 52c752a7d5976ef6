"""The benchmark models that are frozen TensorFlow graphs."""
