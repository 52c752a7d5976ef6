"""The parts of the pack. Each runs in a process of its own, and writes a line of JSON for each row.

Usage: python -m gpu_check.jobs SETTINGS_AS_JSON ROWS_FILE KIND CASE...
"""

import importlib
import importlib.util
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from ctypes import c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .hollow import read_filled
from .measure import TOLERANCES, drift_of, error_of, timing_of
from .models import checked_cases, cpu_cases, gpu_cases
from .networks import Network
from .runtime import Context, Runtime

PACK = Path(__file__).resolve().parent.parent
READY = "ready to be timed"
Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Settings:
    arch: str
    scale: int
    is_full: bool
    device: int | None
    runs: int
    tune: float

    @property
    def has_peers_on_gpu(self) -> bool:
        """PyTorch and ONNX Runtime have no OpenCL."""
        return not self.arch.startswith("subgroup")


def _context(runtime: Runtime, program: c_void_p, network: Network, on_device: bool) -> Context:
    return Context(runtime, program, network.inputs, list(network.states), on_device)


def _refusals(runtime: Runtime, tuned: c_void_p) -> Rows:
    """The tuner passes over a candidate that is wrong or doesn't load, but each is a defect."""
    for trial in runtime.trials(tuned):
        if trial["refusal"]:
            engine = f"a candidate for {trial['kernel']}"
            yield {"engine": engine, "failure": trial["refusal"], "schedule": trial["schedule"]}


def check(settings: Settings, case: str) -> Rows:
    network, runtime = checked_cases(settings.scale)[case](), Runtime(PACK / "lib")
    program = runtime.load(PACK / "models" / f"{case}.weld", settings.device)
    wanted = dict(np.load(PACK / "models" / f"{case}.npz"))
    tolerance = TOLERANCES[wanted[network.output].dtype.name]

    def row(engine: str, context: Context) -> dict[str, Any]:
        got = context.result(network.output, network.checked_steps)
        errors = [error_of(got, wanted[network.output])]
        errors += [error_of(context.state(x), wanted[y]) for x, y in network.states.items()]
        verdict = {} if max(errors) <= tolerance else {"failure": "WRONG values"}
        return {
            "engine": engine,
            "on": runtime.device_name(program),
            "error": max(errors),
        } | verdict

    yield row("from the host", _context(runtime, program, network, False))
    context = _context(runtime, program, network, True)
    yield row("repeated on the device", context)
    if settings.runs > 0:
        tuned = context.tune(settings.tune / 10)
        yield from _refusals(runtime, tuned)
        yield row("tuned", _context(runtime, tuned, network, True))


def gpu(settings: Settings, case: str) -> Rows:
    network, runtime = gpu_cases(settings.is_full)[case](), Runtime(PACK / "lib")
    program = runtime.load(read_filled(PACK / "models" / f"{case}.hollow"), settings.device)

    def row(engine: str, context: Context) -> dict[str, Any]:
        got = context.result(network.output)
        found: dict[str, Any] = {"engine": engine, "on": runtime.device_name(program)}
        found |= timing_of(context.run, settings.runs, context.rewind)
        if case == "matmul":
            x, y = network.inputs.values()
            rows = slice(0, None, len(x) // 8 + 1)
            found["error"] = error_of(got[rows], x[rows].astype(np.float32) @ y.astype(np.float32))
            found["tflops"] = 2 * len(x) ** 3 / found["ms"] / 1e9
        # Weights of noise have no right result, but all schedules have to give the same one.
        drift = found["drift"] = drift_of(got, first)
        if not max(drift, found.get("error", 0)) <= TOLERANCES["float16"] or np.isnan(drift):
            found["failure"] = "WRONG values"
        return found

    context = _context(runtime, program, network, True)
    first = context.result(network.output)
    yield row("graphweld, untuned", context)
    tuned = context.tune(settings.tune)
    yield from _refusals(runtime, tuned)
    trials = {"trials": runtime.trials(tuned)}
    yield row("graphweld", _context(runtime, tuned, network, True)) | trials
    os.environ["GRAPHWELD_GPU_GRAPHS"] = "0"
    yield row("graphweld, without graphs", _context(runtime, tuned, network, True))


def fault(settings: Settings, case: str) -> Rows:
    """Fails with the name of a kernel that faults, as the tuner's first run waits after each."""
    runtime, checked = Runtime(PACK / "lib"), checked_cases(settings.scale)
    network = (checked | gpu_cases(settings.is_full))[case]()
    stem = PACK / "models" / case
    model = Path(f"{stem}.weld") if case in checked else read_filled(Path(f"{stem}.hollow"))
    _context(runtime, runtime.load(model, settings.device), network, True).tune(0)
    yield from ()


def cpu(settings: Settings, case: str) -> Rows:
    network, runtime = cpu_cases(settings.is_full)[case](), Runtime(PACK / "lib")
    image, cores = read_filled(PACK / "models" / f"{case}.hollow"), len(os.sched_getaffinity(0))
    for threads in sorted({1 << power for power in range(cores.bit_length())} | {cores}):
        context = _context(runtime, runtime.load(image, None, threads), network, False)
        is_finite = np.isfinite(context.result(network.output)).all()
        yield (
            {"engine": f"graphweld, threads={threads}", "on": "the CPU"}
            | timing_of(context.run, settings.runs)
            | ({} if is_finite else {"failure": "WRONG values"})
        )


def _pytorch(settings: Settings, case: str, is_compiled: bool) -> Rows:
    engine = "torch.compile" if is_compiled else "PyTorch eager"
    engine = "cuBLAS, by PyTorch" if case == "matmul" and settings.has_peers_on_gpu else engine
    peer = importlib.util.find_spec("torch") and importlib.import_module(".pytorch", __package__)
    device = peer and peer.device_for(settings.has_peers_on_gpu, settings.device)
    if not peer or not device:
        yield {"engine": engine, "absence": "there is no PyTorch for this device"}
        return
    network = gpu_cases(settings.is_full)[case]()
    run = peer.load(network, device, is_compiled)
    if is_compiled:
        timing_of(run, 1)
        print(READY, flush=True)
        sys.stdin.readline()
    found = {"engine": engine, "on": peer.describe(device)} | timing_of(run, settings.runs)
    if case == "matmul":
        found["tflops"] = 2 * len(network.inputs["x"]) ** 3 / found["ms"] / 1e9
    yield found


def onnx_runtime(settings: Settings, case: str) -> Rows:
    device = "cuda" if settings.has_peers_on_gpu else "cpu"
    is_installed = all(importlib.util.find_spec(name) for name in ("onnx", "onnxruntime"))
    peer = importlib.import_module(".onnx_runtime", __package__) if is_installed else None
    if not peer or not peer.has_provider(device):
        yield {"engine": "ONNX Runtime", "absence": "there is no ONNX Runtime for this device"}
        return
    run, on_cpu = peer.load(gpu_cases(settings.is_full)[case](), device, settings.device or 0)
    found = {"engine": "ONNX Runtime", "on": peer.describe(device), "operators_on_cpu": on_cpu}
    if on_cpu and device != "cpu":
        found["note"] = f"it runs these on the CPU: {', '.join(on_cpu)}"
    yield found | timing_of(run, settings.runs)


_KINDS: dict[str, Callable[[Settings, str], Rows]] = {
    "check": check,
    "gpu": gpu,
    "fault": fault,
    "cpu": cpu,
    "eager": lambda settings, case: _pytorch(settings, case, False),
    "compiled": lambda settings, case: _pytorch(settings, case, True),
    "onnxruntime": onnx_runtime,
}


def main(settings: str, rows: str, kind: str, *cases: str) -> None:
    def write(case: str, row: dict[str, Any]) -> None:
        with Path(rows).open("a") as file:
            print(json.dumps({"part": kind, "case": case} | row), file=file)

    os.environ.setdefault("GRAPHWELD_GPU_GRAPHS", "1")  # A refused graph is then an error.
    for case in cases:
        try:
            for row in _KINDS[kind](Settings(**json.loads(settings)), case):
                write(case, row)
        except Exception as error:
            details = traceback.format_exc()
            write(case, {"engine": kind, "failure": str(error) or repr(error), "details": details})


if __name__ == "__main__":
    main(*sys.argv[1:])
