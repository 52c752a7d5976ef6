"""`explain` and `perf --kernels` look inside loops."""

import numpy as np
import onnx

from tests.cli import models

TRIPS = 7


def recurrent():
    port = models.port
    body = onnx.helper.make_graph(
        [models.node("MatMul", ["old", "w"], "new"), models.node("Identity", ["go"], "go_on")],
        "body",
        [port("trip", "i8", []), port("go", "?", []), port("old", "f4", [2, 8])],
        [port("go_on", "?", []), port("new", "f4", [2, 8])],
    )
    loop = onnx.helper.make_node("Loop", ["trips", "", "x"], ["y"], body=body)
    ports = [port(name, "f4", [2, 8]) for name in "xy"]
    weights = np.random.default_rng(0).standard_normal((8, 8)).astype(np.float32)
    return models.save("loop.onnx", [loop], ports[:1], ports[1:], w=weights, trips=np.array(TRIPS))


def product_among(kernels):
    [product] = [kernel for kernel in kernels if kernel["kind"] == "matmul"]
    return product


def test_explain_nests_a_body_under_its_call(graphweld):
    kernels = graphweld.json("explain", recurrent())["kernels"]
    product = product_among(kernels)
    [loop] = [kernel for kernel in kernels if kernel["name"] == product["parent"]]
    assert loop["parent"] is None
    assert f"\n    {product['name']} (matmul)" in graphweld("explain", "loop.onnx").stdout


def test_perf_sums_a_bodys_kernels_over_the_trips(graphweld):
    one_trip = product_among(graphweld.json("explain", recurrent())["kernels"])
    words = ["perf", "loop.onnx", "--kernels", "-n", 3]
    [loop] = [kernel for kernel in graphweld.json(*words)["kernels"] if "kernels" in kernel]
    product = product_among(loop["kernels"])
    assert (product["launches"], product["flops"]) == (TRIPS, TRIPS * one_trip["flops"])
    assert 0 < product["median_ms"] <= loop["median_ms"]
    assert f"\n    {product['name']} x{TRIPS}" in graphweld(*words).stdout
