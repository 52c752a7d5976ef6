"""A process may fork while another of its threads compiles."""

import os
import signal
import subprocess
import sys

import pytest

from tests.cli import models
from tests.conftest import run_python

# Children are forked from the moment that the compiler starts to load. Each stops itself, so that
# they don't slow the compiling thread, and then they all compile.
FORKING = """
import os, signal, sys, threading, time
import graphweld as gw

path, compiler = sys.argv[1:]
done, children = threading.Event(), []

def keep_compiling():
    while not done.is_set():
        gw.compile(path, cache=False)

def keep_forking():
    for number in range(12):
        time.sleep(0.005 * number)
        if (child := os.fork()) == 0:
            os.kill(os.getpid(), signal.SIGSTOP)
            signal.alarm(60)
            gw.compile(path, cache=False)
            os._exit(0)
        os.waitpid(child, os.WUNTRACED)
        children.append(child)
    done.set()

here, beside = (keep_compiling, keep_forking)[:: 1 if compiler == "main" else -1]
thread = threading.Thread(target=beside)
thread.start()
here()
thread.join()
for child in children:
    os.kill(child, signal.SIGCONT)
print([os.waitpid(child, 0)[1] for child in children])
"""

# The parent forks while a thread holds the cache's lock, and dies before that thread is done.
ORPHAN = """
import fcntl, os, signal, sys, threading, time
import graphweld as gw

def is_locked():
    with open(os.environ["GRAPHWELD_CACHE_DIR"] + "/locks", "a") as locks:
        try:
            fcntl.lockf(locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 2**62, 1)
        except BlockingIOError:
            return True

os.makedirs(os.environ["GRAPHWELD_CACHE_DIR"], 0o700)
thread = threading.Thread(target=gw.compile, args=sys.argv[1:])
thread.start()
while thread.is_alive() and not is_locked():
    time.sleep(0.002)
if os.fork() != 0:
    os._exit(0)
gw.compile(sys.argv[1])
print("compiled")
"""


# The main thread takes the GIL to check for signals, which a forking thread holds.
@pytest.mark.parametrize("compiler", ["main", "other"])
def test_each_child_can_compile(compiler):
    assert run_python("-c", FORKING, models.dense(), compiler).strip() == str([0] * 12)


def test_a_child_inherits_no_lock_on_the_cache():
    command = [sys.executable, "-c", ORPHAN, models.dense()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as parent:
        try:
            assert parent.communicate(timeout=60)[0] == b"compiled\n"
        except subprocess.TimeoutExpired:
            os.killpg(parent.pid, signal.SIGKILL)
            raise
