"""Runs the built `graphweld` command in each test's own folder."""

import json
import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(__file__).parent.parent / "build"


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
