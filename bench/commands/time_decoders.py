"""Times a 4-bit TinyLlama's prompt and decoding, beside llama.cpp and ONNX Runtime."""

import statistics
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version

from bench.accuracy import INT8_DRIFT, first_drift
from bench.decoders import worker
from bench.decoders.engines import STEPS, Step
from bench.decoders.files import Files
from bench.decoders.llama import Architecture
from bench.engines import OURS
from bench.errors import BenchError
from bench.machine import probe_machine
from bench.ratios import speedup
from bench.report import attempt, markdown_table
from bench.timing import Method

# The step with which those of four rows are compared.
ONE_ROW = "decode128"


@dataclass(frozen=True)
class Row:
    step: Step
    rounds_ms: dict[str, list[float]]  # For each engine.
    drifts: dict[str, float]

    def seconds(self, engine: str) -> float:
        return statistics.median(self.rounds_ms[engine]) / 1e3

    def rates(self) -> list[str]:
        tokens = self.step.batch * self.step.tokens
        return [f"{tokens / self.seconds(engine):.1f}" for engine in self.rounds_ms]

    def lead(self) -> str:
        """Over the fastest peer."""
        peers = [engine for engine in self.rounds_ms if engine != OURS]
        if OURS not in self.rounds_ms or not peers:
            return ""
        return str(speedup(self.rounds_ms[OURS], self.rounds_ms[min(peers, key=self.seconds)]))

    def shares(self, sizes: Architecture, bandwidth_gbs: float) -> list[str]:
        cells = []
        for engine in self.rounds_ms:
            read = sizes.step_bytes(self.step.cached, self.step.cache_element_bytes(engine))
            share = read / self.seconds(engine) / 1e9 / bandwidth_gbs
            cells.append(
                f"{share:.0%} ({read / 1e6:.0f} MB in {1e3 * self.seconds(engine):.1f} ms)"
            )
        return cells

    def times_as_long(self, other: "Row") -> list[str]:
        return [str(speedup(other.rounds_ms[name], ms)) for name, ms in self.rounds_ms.items()]


def llama_cpp_version() -> str:
    try:
        return f"the llama.cpp of llama-cpp-python {version('llama-cpp-python')}"
    except PackageNotFoundError:
        raise BenchError("llama-cpp-python is missing; `make decoder-tools` builds it") from None


def _drifts(workers: Sequence[worker.DecoderWorker], step: str) -> dict[str, float]:
    """From the last engine's logits. The speed of a wrong answer is never reported."""
    judge = workers[-1]
    drifts = {}
    for each in workers[:-1]:
        drifts[each.name] = first_drift({step: each.outputs[step]}, {step: judge.outputs[step]})
        if not drifts[each.name] <= INT8_DRIFT:
            raise BenchError(
                f"in {step}, {each.name}'s logits drift {drifts[each.name]:.0%} from {judge.name}'s"
            )
    return drifts


def _measure(
    workers: Sequence[worker.DecoderWorker], steps: Sequence[str], rounds: int
) -> dict[str, Row]:
    rows = {
        step: Row(STEPS[step], {each.name: [] for each in workers}, _drifts(workers, step))
        for step in steps
    }
    for number in range(rounds):
        print(f"round {number + 1}", file=sys.stderr)
        first = number % len(workers)
        for step, row in rows.items():
            for each in [*workers[first:], *workers[:first]]:
                row.rounds_ms[each.name].append(each.step_ms(step))
    return rows


def _print_tables(
    results: Mapping[str, Row], engines: Sequence[str], sizes: Architecture, bandwidth_gbs: float
) -> None:
    rows = {row.step.title: row for row in results.values()}
    header = ["Tokens a second", *engines, "Speed-up over the fastest peer"]
    print(markdown_table(header, rows, lambda row: [*row.rates(), row.lead()]))

    counts = {title: row.step.batch * row.step.tokens for title, row in rows.items()}
    if single := {title: row for title, row in rows.items() if counts[title] == 1}:
        shares = partial(Row.shares, sizes=sizes, bandwidth_gbs=bandwidth_gbs)
        print(markdown_table(["Share of the bandwidth", *engines], single, shares))
    several = {title: row for title, row in rows.items() if row.step.cached and counts[title] > 1}
    if several and ONE_ROW in results:
        costs = partial(Row.times_as_long, other=results[ONE_ROW])
        print(markdown_table(["Time against a step of one row", *engines], several, costs))
    if len(engines) > 1:
        header = [f"Drift from {engines[-1]}", *engines[:-1]]
        print(markdown_table(header, rows, lambda row: [f"{x:.1%}" for x in row.drifts.values()]))


def time_decoders(
    steps: Sequence[str], engines: Sequence[str], layers: int, threads: int, rounds: int
) -> bool:
    peers = f"ONNX Runtime {version('onnxruntime')} and {llama_cpp_version()}"
    files = Files(Architecture(layers=layers))
    files.write_if_missing()
    before = probe_machine(threads)
    with ExitStack() as stack:

        def start(engine: str) -> worker.DecoderWorker:
            return stack.enter_context(worker.start(engine, layers, threads, steps))

        workers = list(filter(None, [attempt(name, partial(start, name)) for name in engines]))
        if not workers:
            return False
        results = attempt("timing", partial(_measure, workers, steps, rounds))
    if not results:
        return False
    # Other load only ever lowers the bandwidth, which would flatter every engine's share of it.
    machine = max(before, probe_machine(threads), key=lambda each: each.bandwidth_gbs)
    machine = replace(machine, peers=peers)
    print(f"{machine.describe()}\nThe model has {layers} layers.")
    print(Method(threads, rounds, worker.TURN_SECONDS).describe(), end="\n\n")
    _print_tables(results, [each.name for each in workers], files.sizes, machine.bandwidth_gbs)
    return len(workers) == len(engines)
