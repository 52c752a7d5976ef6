"""Llama models in each engine's own form, and the engines that run them with a cache."""
