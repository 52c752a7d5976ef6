"""Opens a model and runs it once, in a new process. Prints the time and the peak memory as JSON."""

import argparse
import json
import re
import time
from collections.abc import Callable
from pathlib import Path

from bench.models import Arrays, load_arrays, save_arrays

Run = Callable[[Arrays], Arrays]
Open = Callable[[Path, int], Run]


# Each imports its own engine, before the clock starts.
def onnxruntime_session() -> Open:
    import onnxruntime

    def open_model(model: Path, threads: int) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))

    return open_model


def graphweld_program(way: str) -> Open:
    import graphweld

    def open_model(model: Path, threads: int) -> Run:
        if way == "compile":
            return graphweld.compile(model, threads=threads).run
        return graphweld.load(model, threads=threads, check_weights=way == "load").run

    return open_model


def peak_bytes() -> int:
    """getrusage would count the memory of the parent that started this process."""
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=["onnxruntime", "load", "load-unchecked", "compile"])
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("outputs", type=Path)
    parser.add_argument("threads", type=int)
    options = parser.parse_args()

    way = options.way
    open_model = onnxruntime_session() if way == "onnxruntime" else graphweld_program(way)
    inputs = load_arrays(options.inputs)
    start = time.perf_counter()
    run = open_model(options.model, options.threads)
    opened = time.perf_counter()
    outputs = run(inputs)
    finished = time.perf_counter()
    times = {"open_ms": 1e3 * (opened - start), "total_ms": 1e3 * (finished - start)}
    print(json.dumps(times | {"peak_bytes": peak_bytes()}))
    save_arrays(options.outputs, outputs)


if __name__ == "__main__":
    main()
