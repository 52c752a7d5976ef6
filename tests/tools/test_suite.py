"""The commands suite and compare."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.cli import models


def write(path, content):
    Path(path).write_text(json.dumps({"version": 1} | content))
    return path


def result(name, ms, spread=0.0, status="ok"):
    verify = {"passed": status == "ok", "outputs": [{"name": "y", "error": 1e-6}]}
    samples = [ms * (1 + spread * step) for step in (-1, 0, 1)]
    timing = {"batch": 2, "rate": 2e3 / ms, "samples_ms": samples}
    return {"name": name, "status": status, "verify": verify} | timing


def compare(graphweld, before, after, *options, status):
    paths = [
        write(f"{label}.json", {"label": label, "machine": "one", "models": entries})
        for label, entries in (("main", before), ("branch", after))
    ]
    return graphweld("compare", *paths, *options, status=status).stdout


def test_a_suite_verifies_times_and_goes_on_after_failures(graphweld):
    Path("suite").mkdir()
    Path(models.dense()).rename("suite/dense.onnx")
    x = models.dense_input(2)
    np.savez("suite/in.npz", x=x)
    np.savez("suite/wrong.npz", y=models.dense_output(x).astype(np.float32) + 1)
    wrong = {"model": "dense.onnx", "inputs": "in.npz", "expect": "wrong.npz"}
    entries = [
        {"name": "absent", "model": "absent.onnx"},
        {"name": "right", "model": "dense.onnx", "options": ["--batch", "3"]},
        {"name": "wrong"} | wrong,
        {"name": "known", "known_failure": True} | wrong,
    ]
    command = ["suite", "suite/all.json", "-o", "out.json", "--rounds", 2]
    write("suite/all.json", {"models": entries})
    graphweld(*command, status=1)
    absent, right, *others = json.loads(Path("out.json").read_text())["models"]
    assert (absent["status"], absent["rate"]) == ("error", None)
    assert "absent.onnx" in absent["message"]
    assert (right["status"], right["batch"], right["verify"]["passed"]) == ("ok", 3, True)
    assert right["rate"] == pytest.approx(3e3 / np.median(right["samples_ms"]))
    assert [each["status"] for each in others] == ["wrong", "known_failure"]
    assert "🔴" not in graphweld("compare", "out.json", "out.json").stdout

    write("suite/all.json", {"models": entries[3:]})
    graphweld(*command)


def test_only_changes_beyond_the_threshold_and_the_noise_are_marked(graphweld):
    before = [result(name, 10) for name in ("same", "noisy", "slow", "fast")]
    after = [result("same", 10.2), result("noisy", 11, 0.2), result("slow", 11), result("fast", 8)]
    lines = compare(graphweld, before, after, status=1).splitlines()
    assert lines[0] == "| Model | Batch | New rate (branch) | Old rate (main) | Difference | Mark |"
    assert lines[2:6] == [
        "| same | 2 | 196.08 | 200.00 | -1.96% | ✅ |",
        "| noisy | 2 | 181.82 | 200.00 | -9.09% | ✅ within noise of 20.0% |",
        "| slow | 2 | 181.82 | 200.00 | -9.09% | 🔴 slower |",
        "| fast | 2 | 250.00 | 200.00 | +25.00% | 🔆 faster |",
    ]
    assert lines[-1] == "🔴 **Failed**: slow is slower."
    compare(graphweld, before, after, "--threshold", 10, status=0)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("ok", "wrong", "a\\|\\<b\\> is newly failing"),
        ("ok", None, "a\\|\\<b\\> is missing"),
        (None, "error", "a\\|\\<b\\> is newly failing"),
        ("ok", "known_failure", None),
        ("wrong", "wrong", None),
        (None, "ok", None),
    ],
)
def test_the_verdict(graphweld, before, after, verdict):
    sides = [[result("a|<b>", 1, status=status)] if status else [] for status in (before, after)]
    report = compare(graphweld, *sides, status=1 if verdict else 0)
    assert report.endswith(f"**Failed**: {verdict}.\n" if verdict else "no regression.\n")


def test_bad_results_are_refused(graphweld):
    good = write("good.json", {"machine": "one", "models": []})
    for content, message in [
        ({"machine": "two", "models": []}, "different machines: 'one' and 'two'"),
        ({"version": 2, "models": []}, "bad.json: expected version 1, but found 2"),
        ({"models": [{"name": "a"}]}, "bad.json: model 'a': key 'status' not found"),
        ({"models": [result("a", 1)] * 2}, "two models are named 'a'"),
    ]:
        assert message in graphweld.error("compare", good, write("bad.json", content))
    Path("bad.json").write_text("{")
    assert "bad.json: parse error" in graphweld.error("compare", good, "bad.json")
