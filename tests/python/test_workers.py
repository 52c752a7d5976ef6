"""Threads, pickles and worker processes."""

import copy
import multiprocessing
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import graphweld as gw
from tests.cli import models
from tests.conftest import run_python
from tests.python.support import assert_is_dense, loads_llvm, slow_model


def mapping_of(program):
    """The line of /proc/self/maps that holds the program's weights."""
    address = np.frombuffer(program._runnable, np.uint8).ctypes.data
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
        if start <= address < end:
            return line
    raise AssertionError


def test_many_threads_run_one_program(dense):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda step: assert_is_dense(dense, 1 + step % 50 * 40), range(1000)))


def test_many_threads_compile_at_once():
    path = models.dense()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: assert_is_dense(gw.compile(path, batch=n), n), [1, 2, 2, 3] * 2))


@pytest.mark.parametrize("work", ["run", "compile"])
def test_other_threads_go_on_meanwhile(work):
    program, x = gw.compile(slow_model(), threads=1), np.ones((512, 512), "f4")
    calls = {
        "run": lambda: program.run({"x": x}),
        "compile": lambda: gw._native.compile("slow.onnx", gw._options.Options(), False),
    }
    started, witnessed = threading.Event(), []
    witness = threading.Thread(target=lambda: started.wait() and witnessed.append(True))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So only a call that lets go of the GIL lets the witness run.
    try:
        witness.start()
        started.set()
        assert not witnessed
        assert any(calls[work]() and witnessed for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        witness.join()


def test_python_exits_cleanly_while_daemon_threads_run():
    gw.compile(slow_model()).save("slow.weld")
    script = """if True:
        import threading, numpy, graphweld
        program, ran = graphweld.load("slow.weld"), threading.Barrier(3)
        def spin():
            program.run({"x": numpy.ones((8, 8), "f4")})
            ran.wait()
            while True:
                program.run({"x": numpy.ones((64, 64), "f4")})
        for _ in range(2):
            threading.Thread(target=spin, daemon=True).start()
        ran.wait()
        print("done")"""
    assert run_python("-c", script) == "done\n"


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_needs_no_file(protocol):
    gw.compile(models.dense()).save("dense.weld")
    pickled = pickle.dumps(gw.load("dense.weld"), protocol)
    gw.compile(models.embedding()).save("dense.weld")
    assert_is_dense(pickle.loads(pickled))
    Path("dense.weld").unlink()
    assert_is_dense(pickle.loads(pickled))


def test_unpickling_loads_no_llvm(dense):
    Path("dense.pickle").write_bytes(pickle.dumps(dense))
    assert not loads_llvm("import pickle; pickle.load(open('dense.pickle', 'rb'))")


def test_unpickling_shares_the_file_that_the_program_came_from(dense):
    function, (image, *rest) = dense.__reduce_ex__(4)
    assert mapping_of(function(bytearray(image), *rest)).endswith(".weld")


def test_a_buffer_sent_apart_is_used_in_place():
    program, buffers = gw.compile(models.dense(), cache=False), []
    pickled = pickle.dumps(program, 5, buffer_callback=buffers.append)
    twin = pickle.loads(pickled, buffers=buffers)
    assert np.shares_memory(np.frombuffer(twin._runnable, "u1"), np.frombuffer(buffers[0], "u1"))
    del program, buffers
    assert_is_dense(twin)
    assert copy.deepcopy(twin) is twin


def square(program, size):
    return program.run({"x": np.ones((size, size), "f4")})["y"]


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_worker_processes(method):
    program = gw.compile(slow_model(), threads=2)
    square(program, 256)  # A fork must survive threads that have started.
    with multiprocessing.get_context(method).Pool(2) as pool:
        sizes = [1, 256, 100]
        results = pool.starmap_async(square, [(program, size) for size in sizes]).get(120)
        returned = pool.apply_async(gw.compile, [models.dense()]).get(120)
    for size, result in zip(sizes, results, strict=True):
        np.testing.assert_array_equal(result, np.full((size, size), size))
    assert_is_dense(returned)
