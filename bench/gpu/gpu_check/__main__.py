"""Checks each compiled model against its expected result, and times it beside PyTorch."""

import argparse
import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .networks import networks
from .runtime import Runtime

PACK = Path(__file__).resolve().parent.parent
# Those of `graphweld verify`.
TOLERANCES = {"float32": 1e-3, "float16": 2e-2}


def error_of(got: NDArray[Any], want: NDArray[Any]) -> float:
    """NaN if any element is."""
    size = np.abs(want.astype(np.float64))
    return float(np.max(np.abs(got.astype(np.float64) - want) / (size + np.median(size[size > 0]))))


def median_ms(engines: list[Callable[[], object]], runs: int) -> list[float]:
    """The engines take turns."""
    samples: list[list[float]] = [[] for _ in engines]
    for _ in range(runs):
        for run, times in zip(engines, samples, strict=True):
            start = time.perf_counter()
            run()
            times.append(1e3 * (time.perf_counter() - start))
    return [statistics.median(times) for times in samples]


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python3 -m gpu_check", description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="to time; 0 needs no PyTorch (200)")
    runs = parser.parse_args().runs
    manifest = json.loads((PACK / "manifest.json").read_text())
    runtime = Runtime(PACK / "lib")
    pytorch = importlib.import_module(".pytorch", __package__) if runs > 0 else None
    print(f"The models are compiled for {manifest['arch']}.", pytorch.describe() if pytorch else "")
    print("\n| Model | Result | Error | ms | PyTorch's error | PyTorch ms |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")

    all_passed = True
    for name, network in networks(manifest["scale"]).items():
        want = np.load(PACK / "models" / f"{name}.npy")
        ours = runtime.load(
            PACK / "models" / f"{name}.weld", network.x, network.nodes[-1].result, want
        )
        error = error_of(ours(), want)
        passed = error <= TOLERANCES[want.dtype.name]
        all_passed = all_passed and passed
        cells = [name, "passed" if passed else "WRONG", f"{error:.1e}", "", "", ""]
        if pytorch:
            theirs = pytorch.load(network)
            their_error = error_of(theirs(), want)
            our_ms, their_ms = median_ms([ours, theirs], runs)
            cells[3:] = f"{our_ms:.3f}", f"{their_error:.1e}", f"{their_ms:.3f}"
        print(f"| {' | '.join(cells)} |", flush=True)
    return all_passed


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except RuntimeError as failure:
        print(f"error: {failure}", file=sys.stderr)
        sys.exit(2)
