import sys

import numpy as np
import pytest

from bench.commands.time_matmuls import write_matmul
from bench.engines import ONNX_RUNTIME, fixed_shapes, peer
from bench.errors import BenchError
from bench.models import Model, exported_models, load_arrays, save_arrays
from bench.process import output_of
from bench.report import attempt, markdown_table
from bench.timing import Method, checked_error, take_turns


class SteadyEngine:
    def __init__(self, name, ms, calls):
        self.name, self.ms, self.calls = name, ms, calls

    def median_ms(self, iterations):
        self.calls.append((self.name, iterations))
        return self.ms


def test_engines_rotate_and_run_as_often_as_the_slowest_can():
    calls = []
    engines = [SteadyEngine(name, ms, calls) for name, ms in {"a": 1, "b": 20, "c": 4}.items()]
    rounds = take_turns(engines, Method(threads=1, rounds=4, seconds=2))
    assert rounds == {"a": [1] * 4, "b": [20] * 4, "c": [4] * 4}
    assert calls[3:] == [(name, 100) for name in "abcbcacababc"]


def test_right_outputs_pass_and_wrong_ones_are_refused(tmp_path):
    model = Model(tmp_path)
    write_matmul(model, 3, 5, 7)
    with peer(ONNX_RUNTIME, model, threads=1).start(model.inputs) as engine:
        assert checked_error(engine, model) < 1e-6
        assert engine.median_ms(2) > 0

    save_arrays(model.expected, {"y": load_arrays(model.expected)["y"] * 1.01})
    with pytest.raises(BenchError, match=r"ONNX Runtime's outputs are .* over the tolerance"):
        checked_error(engine, model)


def test_shapes_come_from_the_inputs(tmp_path):
    model = Model(tmp_path)
    save_arrays(model.inputs, {"ids": np.zeros((1, 128)), "scale": np.zeros(3)})
    assert fixed_shapes(model) == ["--shape", "ids=1,128", "--shape", "scale=3"]


def test_a_failure_gets_a_row_and_names_stay_text(capsys):
    results = {
        "a|<b>": attempt("first", lambda: ["1", "2"]),
        "c": attempt("second", lambda: output_of(sys.executable, "-c", "exit('no ' + 'luck')")),
    }
    assert markdown_table(["Model", "x", "y"], results, list).splitlines() == [
        "| Model | x | y |",
        "| --- | ---: | ---: |",
        r"| a\|\<b\> | 1 | 2 |",
        "| c | failed |  |",
    ]
    assert "ended with status 1:\nno luck" in capsys.readouterr().err


def test_models_are_picked_by_name_or_family(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHWELD_BENCH_CACHE", str(tmp_path))
    with pytest.raises(BenchError, match="`make models` exports them"):
        exported_models([])

    for name in ["net-a", "net-b", "net2-a", ".unfinished"]:
        (tmp_path / "models" / name).mkdir(parents=True)
        (tmp_path / "models" / name / "model.onnx").touch()
    assert [model.name for model in exported_models([])] == ["net-a", "net-b", "net2-a"]
    assert [model.name for model in exported_models(["net-b", "net"])] == ["net-b", "net-a"]
    with pytest.raises(BenchError, match="no model is named 'ne'; there are: net-a, net-b, net2-a"):
        exported_models(["ne"])
