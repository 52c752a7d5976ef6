"""Times `torch.compile` with graphweld beside eager PyTorch and Inductor: `make bench-torch`."""

import argparse
import copy
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import config as inductor_config

from bench.errors import BenchError
from bench.export import text, vision
from bench.export.networks import Network, Sizes
from bench.ratios import speedup

NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet50": lambda: vision.timm_classifier("resnet50.a1_in1k", 224),
    "bert-base": lambda: text.text_encoder(
        "google-bert/bert-base-cased", ["last_hidden_state", "pooler_output"]
    ),
}
TOLERANCE = 1e-4
RUNS_IN_A_TURN = 3
# LLVM's OpenMP workers spin for 0.2 s after a run, and would take the next engine's cores.
PAUSE_SECONDS = 0.25


def error_of(got: Any, want: Any) -> float:
    """The largest difference in any output, relative to that output's largest magnitude."""
    pairs = zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]
    return float(torch.stack([(x - y).abs().max() / y.abs().max() for x, y in pairs]).max())


def median_ms(module: torch.nn.Module, inputs: list[torch.Tensor]) -> float:
    time.sleep(PAUSE_SECONDS)
    module(*inputs)
    times = []
    for _ in range(RUNS_IN_A_TURN):
        start = time.perf_counter()
        module(*inputs)
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def measure(name: str, rounds: int, dynamic: bool) -> None:
    network = NETWORKS[name]()
    inputs = [torch.from_numpy(array) for array in network.make_inputs(Sizes(batch=1)).values()]
    eager, frozen = copy.deepcopy(network.module), copy.deepcopy(network.module)
    engines = {
        "graphweld": torch.compile(
            network.module, backend="graphweld", dynamic=dynamic, options={"cache": False}
        ),
        "eager": eager,
        "Inductor": torch.compile(frozen, dynamic=dynamic),
    }
    want = eager(*inputs)
    for engine, module in engines.items():
        start = time.perf_counter()
        # Freezing lets Inductor too treat the weights as constants.
        with inductor_config.patch(freezing=engine == "Inductor"):
            module(*inputs)
        seconds, error = time.perf_counter() - start, error_of(module(*inputs), want)
        print(f"{name}, {engine}: first call {seconds:.1f} s, error {error:.1e}", flush=True)
        if not error <= TOLERANCE:
            raise BenchError(f"{engine}'s outputs are {error:.1e} from eager PyTorch's")

    names = list(engines)
    times: dict[str, list[float]] = {engine: [] for engine in names}
    for number in range(rounds):
        first = number % len(names)
        for engine in names[first:] + names[:first]:
            times[engine].append(median_ms(engines[engine], inputs))
    for engine, each in times.items():
        ratio = "" if engine == "graphweld" else f", speed-up {speedup(times['graphweld'], each)}"
        print(f"{name}, {engine}: {statistics.median(each):.1f} ms{ratio}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(NETWORKS)}; by default, all")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--dynamic", action="store_true", help="compile for all sizes")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(NETWORKS):
        parser.error(f"no model is called {min(unknown)}")
    torch.set_num_threads(arguments.threads)
    warnings.filterwarnings("error", "graphweld")  # A graph that fell back would time PyTorch.
    for name in arguments.models or NETWORKS:
        torch.compiler.reset()
        with torch.no_grad():
            measure(name, arguments.rounds, arguments.dynamic)


if __name__ == "__main__":
    main()
