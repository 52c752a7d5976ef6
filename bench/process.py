"""Runs the programs that a benchmark is made of."""

import shlex
import subprocess
from collections.abc import Container
from pathlib import Path

from bench.errors import BenchError

ROOT = Path(__file__).resolve().parent.parent


def output_of(*command: object, accept: Container[int] = (0,)) -> str:
    """A command's standard output. An exit status outside `accept` is an error."""
    words = [str(word) for word in command]
    try:
        result = subprocess.run(words, capture_output=True, text=True, cwd=ROOT, check=False)
    except FileNotFoundError:
        raise BenchError(f"{words[0]} is missing; `make bench` provides it") from None
    if result.returncode not in accept:
        raise BenchError(
            f"`{shlex.join(words)}` ended with status {result.returncode}:\n{result.stderr.strip()}"
        )
    return result.stdout
