"""`cmake --install`, and other projects that build against what it wrote."""

import os
import re
import shlex
import subprocess
from subprocess import check_output

import numpy as np
import pytest

from tests.cli import models
from tests.conftest import BUILD

ROOT = BUILD.parent


def run(*words, **environment):
    return check_output(list(map(str, words)), text=True, env=os.environ | environment)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def examples(prefix):
    folder = prefix.with_name("examples")
    strict = [f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Werror" for language in ("C", "CXX")]
    source = ROOT / "examples"
    run("cmake", "-GNinja", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", *strict)
    run("cmake", "--build", folder)
    return folder


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_runs_dense(program, **environment):
    name, *values = run(program, "dense.weld", 3, **environment).split()
    want = models.dense_output((np.arange(12) % 8 / 8).reshape(3, 4))
    assert name == "y:"
    np.testing.assert_allclose(np.array(values, float), want.ravel(), 1e-5, 1e-5)


def test_a_c_project_runs_what_the_command_compiled(prefix, examples):
    run(prefix / "bin/graphweld", "compile", models.dense(), "-o", "dense.weld")
    assert_runs_dense(examples / "run_weld", LD_DEBUG="files", LD_DEBUG_OUTPUT="loaded")
    loaded = run("sh", "-c", "cat loaded.*")
    assert f"{prefix}/lib/libgraphweld_runtime" in loaded
    assert not re.search("LLVM|MLIR|protobuf", loaded)


def test_a_cpp_project_compiles_and_loads_llvm_only_on_a_miss(examples):
    for attempt, loads_llvm in [("miss", True), ("hit", False)]:
        command = [examples / "compile_and_run", models.dense(), "dense.weld"]
        values = run(*command, LD_DEBUG="files", LD_DEBUG_OUTPUT=attempt).split()
        want = models.dense_output(np.ones(4))
        np.testing.assert_allclose(np.array(values, float), want, 1e-5, 1e-5)
        loaded = run("sh", "-c", f"cat {attempt}.*")
        assert ("libLLVM" in loaded) == loads_llvm
        assert str(BUILD) not in loaded


def test_pkg_config(prefix):
    def build(compiler, source, package):
        where = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
        flags = shlex.split(run("pkg-config", "--cflags", "--libs", package, **where))
        run(*compiler, ROOT / "examples" / source, *flags, f"-Wl,-rpath,{prefix}/lib")

    build(["g++", "-std=c++17"], "cpp/compile_and_run.cpp", "graphweld-compiler")
    assert len(run("./a.out", models.dense(), "dense.weld").split()) == 3
    run(prefix / "bin/graphweld", "compile", "dense.onnx", "-o", "dense.weld")
    build(["gcc", "-std=c99", "-pedantic-errors"], "c/run_weld.c", "graphweld-runtime")
    assert_runs_dense("./a.out")


@pytest.mark.parametrize("half", ["runtime", "compiler"])
def test_a_library_exports_its_header_and_nothing_else(prefix, half):
    header = (prefix / f"include/graphweld/{half}.h").read_text()
    library = prefix / f"lib/libgraphweld_{half}.so"
    exported = run("nm", "--dynamic", "--defined-only", "-j", library)
    assert set(exported.split()) == set(re.findall(r"\b(gw_\w+)\(", header))
    assert not re.search("LLVM|MLIR|protobuf", run("ldd", library))


def test_the_stripped_runtime_library_is_small(prefix):
    assert (prefix / "lib/libgraphweld_runtime.so").stat().st_size <= 1.5e6


def test_a_build_names_all_the_debian_packages_that_it_lacks(tmp_path):
    hidden = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    command = ["cmake", "-GNinja", "-S", ROOT, "-B", "build", *hidden]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0
    [packages] = re.findall("apt-get install (.*)", result.stderr)
    assert {"libfmt-dev", "libmlir-22-dev", "libzip-dev"} <= set(packages.split())
    assert set(packages.split()) <= set((ROOT / "Makefile").read_text().split())
    assert "protobuf-compiler" not in packages
