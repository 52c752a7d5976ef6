"""The listings in docs/architecture.md are what the compiler prints."""

import re

import pytest

from tests.conftest import ROOT, run_python


@pytest.mark.parametrize(
    ("listing", "options"), [("graph", ["--emit", "graph"]), ("explain", ["--threads", "2"])]
)
def test_listing_is_current(listing, options, graphweld):
    run_python(ROOT / "examples/demo/dense.py", "dense.onnx")
    printed = graphweld("explain", "dense.onnx", "--arch", "x86-64-v3", *options).stdout
    page = (ROOT / "docs/architecture.md").read_text()
    assert re.search(f"```{listing}\n(.+?)```", page, re.DOTALL)[1] in printed
