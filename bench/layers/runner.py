"""Measures layers in a child process, so that a crash or a hang costs only one of them."""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path

from bench.errors import BenchError
from bench.layers.draw import draw, family_of, named_case
from bench.layers.measure import measure, save
from bench.layers.results import Result

LIMIT_SECONDS = 60


@dataclass(frozen=True)
class Job:
    seed: int
    threads: int
    only: Sequence[str]  # Numbers, and parts of names, families or descriptions.
    folder: Path | None  # Where to save the layers.

    def chooses(self, result: Result) -> bool:
        text = f"{result.name} {result.family} {result.description}"
        matches = (word == result.name if word.isdigit() else word in text for word in self.only)
        return not self.only or any(matches)


def _serve(job: Job, names: Sequence[str], parent: Connection) -> None:
    """Sends what it knows of a layer before each risky step, and then whether it is done."""
    os.setpgid(0, 0)  # So that the engines' own processes end with this one.
    for name in names:
        result = Result(name, family_of(job.seed, int(name)) if name.isdigit() else "")
        try:
            layer = draw(job.seed, int(name)) if name.isdigit() else named_case(name)
            result = replace(result, description=layer.description, refusals=layer.refusals)
            if job.chooses(result):
                parent.send((result, False))
                if job.folder:
                    save(layer, job.folder / name)
                seconds, rounds_ms = measure(layer, job.threads)
                result = replace(result, compile_seconds=seconds, rounds_ms=rounds_ms)
        except BenchError as error:
            result = replace(result, failure=str(error))
        parent.send((result, True))


def _until_a_crash(job: Job, names: Sequence[str]) -> Iterator[Result]:
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(job, names, sender))
    child.start()
    sender.close()
    try:
        for name in names:
            result, is_done = Result(name), False
            while not is_done:
                if not receiver.poll(LIMIT_SECONDS):
                    yield replace(result, failure=f"failed: no answer in {LIMIT_SECONDS} s")
                    return
                try:
                    result, is_done = receiver.recv()
                except EOFError:
                    child.join()
                    yield replace(result, failure=f"failed: ended with status {child.exitcode}")
                    return
            yield result
    finally:
        assert child.pid
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.join()


def measure_all(job: Job, names: Sequence[str]) -> Iterator[Result]:
    """The result of each layer that the job chooses, as soon as it is known."""
    done = 0
    while done < len(names):
        for result in _until_a_crash(job, names[done:]):
            done += 1
            if result.failure or result.rounds_ms:
                yield result
