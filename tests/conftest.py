"""Runs the built command and the built Python package in each test's own folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BUILD = ROOT / os.environ.get("GRAPHWELD_BUILD", "build")
IS_SANITIZED = "ASAN_OPTIONS" in os.environ
sys.path.insert(0, str(BUILD / "python"))


class Command:
    path = BUILD / "bin/graphweld"

    def __call__(self, *words, status=0, environment=None):
        result = subprocess.run(
            [self.path, *map(str, words)],
            capture_output=True,
            text=True,
            env=os.environ | (environment or {}),
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, *words, status=0):
        return json.loads(self(*words, "--json", status=status).stdout)

    def error(self, *words, environment=None):
        """The one message with which the command refuses bad usage or input."""
        result = self(*words, status=2, environment=environment)
        assert result.stdout == ""
        [line] = result.stderr.splitlines()
        assert line.startswith("error: ")
        return line


@pytest.fixture
def graphweld(tmp_path, monkeypatch):
    assert Command.path.exists(), "run `make build` first"
    monkeypatch.chdir(tmp_path)
    return Command()


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Each test has a compile cache of its own, and its child processes find the built package."""
    folder = tmp_path_factory.mktemp("cache") / "programs"
    monkeypatch.setenv("GRAPHWELD_CACHE_DIR", str(folder))
    monkeypatch.delenv("GRAPHWELD_CACHE_MB", raising=False)
    monkeypatch.setenv("PYTHONPATH", f"{BUILD / 'python'}:{ROOT}")
    return folder


def run_python(*words, timeout=300):
    """The standard output of a new Python process, which must succeed."""
    command = [sys.executable, *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
