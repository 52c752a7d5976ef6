"""Recurrent layers and control flow."""

import numpy as np
import onnx.parser

from bench.layers.net import Net, Outputs
from bench.layers.sizes import batch, tokens, within

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}

LOOP_BODY = """
body (int64 step, bool go, float[?, ?] h) => (bool again, float[?, ?] next, float[?, ?] kept) {{
  again = Identity (go)
  row = Gather ({x}, step)
  product = MatMul (h, {weights})
  sum = Add (product, row)
  next = Tanh (sum)
  kept = Identity (next)
}}"""
SCAN_BODY = """
body (float[?, ?] h, float[?, ?] row) => (float[?, ?] next, float[?, ?] kept) {{
  product = {op} (h, {weights})
  sum = Add (product, row)
  next = Tanh (sum)
  kept = Identity (next)
}}"""
BRANCH = "branch () => (float[?, ?, ?] {op}_result) {{ {op}_result = {op} ({x}) }}"
# Keras's exporter hands the weights and the whole input from each trip to the next.
KERAS_BODY = """
body (int64 step, bool go, float[?, ?] h, float[?, ?] c, float[?, ?, ?] x, float[?, ?] w,
      float[?, ?] r, float[?] b)
  => (bool again, float[?, ?] h2, float[?, ?] c2, float[?, ?, ?] x2, float[?, ?] w2,
      float[?, ?] r2, float[?] b2, float[?, ?] kept) {
  again = Identity (go)
  row = Gather (x, step)
  from_input = MatMul (row, w)
  from_state = MatMul (h, r)
  sum = Add (from_input, from_state)
  gates = Add (sum, b)
  i, f, g, o = Split <axis = 1, num_outputs = 4> (gates)
  entry = Sigmoid (i)
  keep = Sigmoid (f)
  candidate = Tanh (g)
  exit = Sigmoid (o)
  old = Mul (keep, c)
  new = Mul (entry, candidate)
  c2 = Add (old, new)
  squashed = Tanh (c2)
  h2 = Mul (exit, squashed)
  kept = Identity (h2)
  x2 = Identity (x)
  w2 = Identity (w)
  r2 = Identity (r)
  b2 = Identity (b)
}"""


def _sizes(net: Net) -> tuple[int, int, int]:
    """Steps, a batch and the width of the state."""
    steps = net.open_size("t", net.pick(1, 10, 35, 64, 100, 300))
    return steps, batch(net), net.pick(16, 48, 64, 128, 200, 256, 512)


def recurrent(net: Net) -> Outputs:
    op, sides = net.pick("LSTM", "LSTM", "LSTM", "GRU", "GRU", "RNN"), net.pick(1, 1, 2)
    (steps, count, width), depth = _sizes(net), net.pick(13, 40, 64, 128, 256, 512)
    rows = GATES[op] * width
    within(sides * steps * max(count, 4) * rows * (depth + width), 1e6, 2e8)
    weights = [net.weights(sides, rows, size, depth=4 * size) for size in (depth, width)]
    operands = net.floats([steps, count, depth]), *weights, net.weights(sides, 2 * rows, depth=9)
    attributes = {"linear_before_reset": net.pick(0, 1, 1)} if op == "GRU" else {}
    direction = "bidirectional" if sides == 2 else "forward"
    return net.several(2, op, *operands, hidden_size=width, direction=direction, **attributes)


def loop(net: Net) -> Outputs:
    steps, count, width = _sizes(net)
    within(steps * max(count, 4) * width**2, 1e5, 2e8)
    op, x, state = (
        net.pick("Loop", "Scan"),
        net.floats([steps, count, width]),
        net.floats([count, width]),
    )
    step = "MatMul" if op == "Loop" else net.pick("MatMul", "Mul")
    net.title = f"{op} of {step} + Add + Tanh over {net.text_of(x)}"
    matrix = net.weights(width, width, depth=4 * width)
    weights = net.constant(matrix if step == "MatMul" else matrix[0])
    if op == "Scan":
        body = onnx.parser.parse_graph(SCAN_BODY.format(op=step, weights=weights))
        return net.several(2, op, state, x, body=body, num_scan_inputs=1)
    body = onnx.parser.parse_graph(LOOP_BODY.format(x=x, weights=weights))
    return net.several(2, op, net.node("Gather", net.node("Shape", x), 0), True, state, body=body)


def branch(net: Net) -> Outputs:
    x = net.floats(tokens(net))
    net.title = f"If of Relu or Tanh of {net.text_of(x)}"
    first, second = (onnx.parser.parse_graph(BRANCH.format(op=op, x=x)) for op in ("Relu", "Tanh"))
    return net.node("If", net.ints([], 0, 2, bool), then_branch=first, else_branch=second)


def keras_lstm(net: Net, steps: int, depth: int, width: int) -> str:
    x, state = net.floats([steps, 1, depth]), np.zeros([1, width], np.float32)
    net.title = f"Loop that carries the weights of an LSTM of {width} over {net.text_of(x)}"
    weights = [net.weights(size, 4 * width, depth=4 * size) for size in (depth, width)]
    carried = state, state, x, *weights, net.weights(4 * width)
    trips = net.node("Gather", net.node("Shape", x), 0)
    return net.several(7, "Loop", trips, True, *carried, body=onnx.parser.parse_graph(KERAS_BODY))[
        -1
    ]
