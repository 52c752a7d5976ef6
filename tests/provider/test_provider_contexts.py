"""A precompiled model holds the provider's programs, and loads without the compiler."""

import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import onnxruntime as ort
import pytest

from graphweld import provider
from tests.conftest import run_python
from tests.provider.sessions import (
    assert_agrees,
    dense,
    normal,
    session,
    session_options,
    string_feeds,
    with_strings,
)

WITHOUT_COMPILER = """
import sys
from pathlib import Path
import numpy as np, onnxruntime as ort

ort.register_execution_provider_library("graphweld", sys.argv[1])
options = ort.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
devices = [d for d in ort.get_ep_devices() if d.ep_name == "GraphweldExecutionProvider"]
options.add_provider_for_devices(devices, {})
session = ort.InferenceSession(sys.argv[2], options)
print(session.run(None, {"x": np.ones((2, 32), "f4")})[0].shape)
mapped = Path("/proc/self/maps").read_text()
assert "libLLVM" not in mapped and "graphweld_toolchain" not in mapped
"""


def precompile(model, *, embeds=False, whole=True):
    entries = {
        "ep.context_enable": "1",
        "ep.context_file_path": "saved.onnx",
        "ep.context_embed_mode": str(int(embeds)),
    }
    return session(model, whole=whole, entries=entries)


@pytest.mark.parametrize("embeds", [False, True])
def test_a_saved_model_can_be_moved(embeds, cache_folder):
    feeds = {"x": normal(5, 32)}
    assert_agrees(precompile(dense(), embeds=embeds), dense(), feeds)
    saved = onnx.load("saved.onnx").graph
    assert [node.op_type for node in saved.node] == ["EPContext"]
    assert not saved.initializer
    files = sorted(Path().glob("saved*"))
    assert [file.name for file in files] == ["saved.onnx", "saved_graphweld_0.weld"][: 2 - embeds]

    Path("moved").mkdir()
    for file in files:
        shutil.move(file, "moved")
    shutil.rmtree(cache_folder)
    assert_agrees(session("moved/saved.onnx"), dense(), feeds)
    assert not cache_folder.exists()


def test_the_model_compiler_saves_a_split_model():
    compiler = ort.ModelCompiler(session_options(whole=False), with_strings())
    compiler.compile_to_file("saved.onnx")
    assert len(list(Path().glob("*.weld"))) == 2
    assert_agrees(session("saved.onnx", whole=False), with_strings(), string_feeds(4))


def test_the_model_compiler_saves_to_bytes():
    saved = ort.ModelCompiler(session_options(whole=False), dense()).compile_to_bytes()
    assert_agrees(session(saved), dense(), {"x": normal(5, 32)})


def test_a_saved_model_needs_no_compiler():
    precompile(dense())
    alone = Path(shutil.copy(provider.get_library_path(), ".")).absolute()
    assert run_python("-c", WITHOUT_COMPILER, alone, "saved.onnx") == "(2, 16)\n"


def test_with_no_compiler_other_models_are_left_to_onnx_runtime(capfd):
    Path("model.onnx").write_bytes(dense())
    alone = Path(shutil.copy(provider.get_library_path(), ".")).absolute()
    script = WITHOUT_COMPILER.replace('fallback", "1"', 'fallback", "0"')
    subprocess.run([sys.executable, "-c", script, alone, "model.onnx"], check=True)
    output, log = capfd.readouterr()
    assert output == "(2, 16)\n"
    assert "graphweld leaves the model to ONNX Runtime: can't load the compiler" in log


def test_a_model_in_the_cache_needs_no_compiler():
    Path("model.onnx").write_bytes(dense())
    session("model.onnx")
    output = run_python("-c", WITHOUT_COMPILER, provider.get_library_path(), "model.onnx")
    assert output == "(2, 16)\n"


def test_bytes_need_a_path_to_find_their_program():
    precompile(dense())
    saved = Path("saved.onnx").read_bytes()
    with pytest.raises(Exception, match=r"ep\.context_file_path"):
        session(saved)
    ours = session(saved, entries={"ep.context_file_path": "saved.onnx"})
    assert_agrees(ours, dense(), {"x": normal(5, 32)})


def test_a_damaged_program_is_refused():
    precompile(dense())
    program = Path("saved_graphweld_0.weld")
    program.write_bytes(program.read_bytes()[:-100])
    with pytest.raises(Exception, match=r"saved_graphweld_0\.weld"):
        session("saved.onnx")


def test_a_program_outside_the_models_folder_is_refused():
    precompile(dense())
    model = onnx.load("saved.onnx")
    [path] = [each for each in model.graph.node[0].attribute if each.name == "ep_cache_context"]
    path.s = b"../" + path.s
    Path("inner").mkdir()
    onnx.save(model, "inner/saved.onnx")
    with pytest.raises(Exception, match="outside"):
        session("inner/saved.onnx")
