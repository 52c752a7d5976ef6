"""The compile cache, as Python's users meet it."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphweld as gw
from tests.cli import models
from tests.python.support import assert_is_dense, loads_llvm

COMPILE = "gw.compile('dense.onnx').run({'x': [[1, 2, 3, 4]]})"


def programs(folder):
    return sorted(folder.glob("*.weld"))


def save_sum(folder, value, external):
    """y = x + value, with the constant in the model or beside it."""
    ports = [models.port(name, "f4", [4]) for name in "xy"]
    nodes, constant = [models.node("Add", ["x", "c"], "y")], np.arange(4, dtype="f4") + value
    model = onnx.load(models.save("sum.onnx", nodes, ports[:1], ports[1:], c=constant))
    Path(folder).mkdir()
    onnx.save(
        model, f"{folder}/sum.onnx", save_as_external_data=external, location="c", size_threshold=0
    )


def first_sum(folder):
    return gw.compile(f"{folder}/sum.onnx").run({"x": np.zeros(4, "f4")})["y"][0]


def test_a_hit_loads_no_llvm_wherever_the_model_lies(cache_folder):
    models.dense()
    assert loads_llvm(COMPILE)
    shutil.copy("dense.onnx", "moved.onnx")
    again = "gw.compile('moved.onnx', threads=1); gw.compile(open('dense.onnx', 'rb').read())"
    assert not loads_llvm(f"{COMPILE}; {again}")
    assert len(programs(cache_folder)) == 1
    assert cache_folder.stat().st_mode & 0o777 == 0o700


def test_processes_that_start_together_compile_once():
    models.dense()
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(loads_llvm, [COMPILE] * 4)) == [False, False, False, True]


def test_every_option_has_its_own_entry(cache_folder, monkeypatch):
    choices = [
        {},
        {"batch": 1},
        {"batch": 2},
        {"dims": {"batch": 3}},
        {"shapes": {"x": [4, 4]}},
        {"outputs": ["product"]},
        {"arch": "x86-64"},
        {"split_reduce_size": 8},
        {"disable": ["epilogue"]},
        {"flush_subnormals": True},
    ]
    for options in choices * 2:
        gw.compile(models.dense(), **options)
    monkeypatch.setenv("GRAPHWELD_SPLIT_REDUCE_SIZE", "8")
    gw.compile("dense.onnx")
    assert len(programs(cache_folder)) == len(choices)
    monkeypatch.setenv("GRAPHWELD_SPLIT_REDUCE_SIZE", "9")
    gw.compile("dense.onnx")
    assert len(programs(cache_folder)) == len(choices) + 1


@pytest.mark.parametrize("edited", ["sum.onnx", "c"])
def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(edited):
    for value in (1, 2):
        save_sum(f"v{value}", value, external=edited == "c")
    assert first_sum("v1") == 1
    file = Path("v1", edited)
    before = file.stat()
    file.write_bytes(Path("v2", edited).read_bytes())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (file.stat().st_size, file.stat().st_ino) == (before.st_size, before.st_ino)
    assert first_sum("v1") == 2


def test_equal_graphs_with_other_external_data_keep_apart():
    for value in (1, 2):
        save_sum(f"v{value}", value, external=True)
    assert Path("v1/sum.onnx").read_bytes() == Path("v2/sum.onnx").read_bytes()
    assert [first_sum("v1"), first_sum("v2")] == [1, 2]
    assert not loads_llvm("gw.compile('v1/sum.onnx'); gw.compile('v2/sum.onnx')")
    with pytest.raises(gw.Error, match="give the model by its path"):
        gw.compile(Path("v1/sum.onnx").read_bytes())
    Path("v1/c").unlink()
    with pytest.raises(gw.Error, match="external data 'c' is missing"):
        first_sum("v1")


@pytest.mark.parametrize("kind", ["weld", "reads", "digest"])
def test_a_damaged_entry_is_replaced(cache_folder, dense, kind):
    files = list(cache_folder.glob(f"*.{kind}"))
    assert files
    for file in files:
        Path("damaged").write_bytes(file.read_bytes()[:-5] + b"?")
        shutil.move("damaged", file)
    assert_is_dense(gw.compile("dense.onnx"))
    assert not loads_llvm(COMPILE)


def test_it_can_be_turned_off(cache_folder, monkeypatch):
    assert_is_dense(gw.compile(models.dense(), cache=False))
    monkeypatch.setenv("GRAPHWELD_CACHE_MB", "0")
    assert_is_dense(gw.compile("dense.onnx"))
    assert not cache_folder.exists()
    monkeypatch.setenv("GRAPHWELD_CACHE_MB", "lots")
    with pytest.raises(gw.Error, match="GRAPHWELD_CACHE_MB: expected a number"):
        gw.compile("dense.onnx")


def test_it_stays_within_its_size(cache_folder, dense, monkeypatch):
    limit = 4 * programs(cache_folder)[0].stat().st_size
    monkeypatch.setenv("GRAPHWELD_CACHE_MB", str(limit / 1e6))
    for batch in range(1, 8):
        assert_is_dense(gw.compile("dense.onnx", batch=batch), batch)
    assert 0 < sum(file.stat().st_size for file in cache_folder.iterdir()) <= limit
    assert_is_dense(dense)  # Its file is gone by now.


def test_a_cache_that_cannot_be_made_costs_only_time(monkeypatch):
    monkeypatch.setenv("GRAPHWELD_CACHE_DIR", f"{models.dense()}/cache")
    assert_is_dense(gw.compile("dense.onnx"))


def test_a_full_disk_costs_only_time(cache_folder):
    nodes, table = [models.node("Gather", ["table", "i"], "y")], np.arange(1e6, dtype="f4")
    ports = [models.port("i", "i8", [1])], [models.port("y", "f4", [1])]
    models.save("big.onnx", nodes, *ports, table=table)
    assert loads_llvm(
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))\n"
        "assert gw.compile('big.onnx').run({'i': [999_999]})['y'] == [999_999]"
    )
    assert {file.suffix or file.name for file in cache_folder.iterdir()} <= {".digest", "locks"}


def test_a_folder_that_anyone_may_write_is_not_trusted(cache_folder, dense):
    cache_folder.chmod(0o777)
    assert loads_llvm(COMPILE)


def test_its_usual_place(tmp_path, monkeypatch):
    monkeypatch.delenv("GRAPHWELD_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    for setting, place in [("", ".cache"), (str(tmp_path / "xdg"), "xdg")]:
        monkeypatch.setenv("XDG_CACHE_HOME", setting)
        gw.compile(models.dense())
        assert len(programs(tmp_path / place / "graphweld/programs")) == 1
