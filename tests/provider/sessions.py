"""Small models, and sessions of ONNX Runtime with and without the provider."""

import re

import numpy as np
import onnx.parser
import onnxruntime as ort
from onnx import numpy_helper

from graphweld import provider

HEADER = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1, "local" : 1]>'


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def model_of(text, **initialisers):
    model = onnx.parser.parse_model(HEADER + text)
    for name, array in initialisers.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model.SerializeToString()


def dense(seed=0):
    return model_of(
        """dense (float[batch, 32] x) => (float[batch, 16] y) {
          product = Gemm <alpha = 0.5> (x, w, b)
          y = Relu (product)
        }""",
        w=normal(32, 16, seed=seed),
        b=normal(16),
    )


def with_strings():
    """The path through strings leaves the first part and comes back, so there must be a second."""
    return model_of(
        """split (float[n, 32] x, string[n] suffix) => (float[n, 16] y, string[n] label) {
          scores = MatMul (x, w)
          best = ArgMax <axis = 1, keepdims = 0> (scores)
          text = Cast <to = 8> (best)
          label = StringConcat (text, suffix)
          number = Cast <to = 1> (label)
          axes = Constant <value_ints = [1]> ()
          column = Unsqueeze (number, axes)
          y = Add (scores, column)
        }""",
        w=normal(32, 16),
    )


def string_feeds(rows):
    return {"x": normal(rows, 32), "suffix": np.array([".5"] * rows, object)}


def session_options(options=None, *, whole=True, entries=None):
    chosen = ort.SessionOptions()
    for key, value in (entries or {}).items():
        chosen.add_session_config_entry(key, value)
    if whole:
        chosen.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    devices = [each for each in ort.get_ep_devices() if each.ep_name == provider.get_ep_name()]
    chosen.add_provider_for_devices(devices, options or {})
    return chosen


def session(model, options=None, *, whole=True, entries=None, severity=2):
    """Unless `whole` is false, it is an error for ONNX Runtime to be left any node."""
    chosen = session_options(options, whole=whole, entries=entries)
    chosen.log_severity_level = severity
    return ort.InferenceSession(model, chosen, enable_fallback=False)


def shares(log):
    """How many nodes were left to ONNX Runtime, and how many parts the others make."""
    ours, total, parts = re.findall(r"graphweld takes (\d+) of (\d+) nodes, in (\d+) part", log)[-1]
    return int(total) - int(ours), int(parts)


def assert_agrees(ours, model, *all_feeds, tolerance=1e-5):
    peer = ort.InferenceSession(model, providers=["CPUExecutionProvider"])
    for feeds in all_feeds:
        for got, want in zip(ours.run(None, feeds), peer.run(None, feeds), strict=True):
            got, want = np.asarray(got), np.asarray(want)
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            if want.dtype.kind == "f":
                np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
            else:
                np.testing.assert_array_equal(got, want)
