import shutil

import pytest

from bench.engines import ONNX_RUNTIME, OUR_DEFAULT, OURS, CompileCost
from bench.errors import BenchError
from bench.machine import Machine
from bench.models import Model
from bench.page import Results, Section, fill_blocks, page_blocks, readme_blocks
from bench.process import ROOT
from bench.timing import Timing


@pytest.fixture
def results(tmp_path):
    def timing(name, their_ms):
        rounds = {OURS: [1.0] * 3} | {peer: [ms] * 3 for peer, ms in their_ms.items()}
        drifts = dict.fromkeys(rounds, 0.01) if name.endswith("int8") else {}
        cost = CompileCost(1.5, 10**6)
        return Timing(Model(tmp_path / name), cost, 1e-6, 10**8, 10**6, rounds, drifts)

    rows = {
        "resnet50-torchscript": {ONNX_RUNTIME: 2, "OpenVINO": 3},
        "bert-base-torchscript": {ONNX_RUNTIME: 8},
        "resnet50-int8": {ONNX_RUNTIME: 5, OUR_DEFAULT: 1.25},
    }
    timings = {name: timing(name, their_ms) for name, their_ms in rows.items()}
    sections = {"calls": Section("| a |\n", 7, True), "matmul": Section("| failed |\n", 7, False)}
    return Results(Machine("A CPU", "peers", 2, 200, 30), timings | {"broken": None}, sections)


def test_a_mean_needs_two_rows_and_what_is_missing_is_named(results):
    blocks = page_blocks(results, [*results.timings, "late"])
    assert [line for line in blocks["models"].splitlines() if line and line[0] != "|"] == [
        "- In fp32, the geometric mean of 2 speed-ups over ONNX Runtime is 4.00x.",
        "Each model was timed for 3 rounds.",
        "These were not measured: late.",
    ]
    reduced = (
        "| resnet50-int8 | 1 (1.0e-02) | 1.25 (1.0e-02) | 5 (1.0e-02) | wrong or failed | 5.00x"
    )
    assert reduced in blocks["models"]
    assert "| broken | failed |" in blocks["models"]
    assert blocks["calls"].endswith("calls --rounds 7`.\n\n| a |\n")
    assert blocks["fusions"].startswith("This was not measured.")


def test_only_what_passed_needs_no_measuring(results):
    parts = ["calls", "matmul", "fusions", "resnet50-int8", "broken", "late"]
    assert list(filter(results.has_passed, parts)) == ["calls", "resnet50-int8"]


def test_the_headlines_are_the_tables_figures(results):
    assert readme_blocks(results)["headlines"].splitlines() == [
        "| A CPU, 2 threads | ResNet-50 | BERT-base |",
        "| --- | ---: | ---: |",
        "| Speed-up over ONNX Runtime | 2.00x | 8.00x |",
        "| Speed-up over OpenVINO | 3.00x |  |",
        "| Seconds to compile | 1.5 | 1.5 |",
    ]


def test_the_manual_has_a_place_for_each_block_and_keeps_its_own_text(results, tmp_path):
    files = {"README.md": readme_blocks(results), "docs/performance.md": page_blocks(results, [])}
    for name, blocks in files.items():
        copy = tmp_path / "copy.md"
        shutil.copy(ROOT / name, copy)
        fill_blocks(copy, dict.fromkeys(blocks, ""))
        own_text = copy.read_text()
        fill_blocks(copy, blocks)
        assert all(block.strip() in copy.read_text() for block in blocks.values())
        fill_blocks(copy, dict.fromkeys(blocks, ""))
        assert copy.read_text() == own_text
        with pytest.raises(BenchError, match=r"lacks the line .* unknown"):
            fill_blocks(copy, {"unknown": ""})
