"""Compiles a case once, and compares each of its runs with ONNX Runtime's."""

import re
from dataclasses import dataclass

import graphweld
from tests.random_onnx import generator, oracle
from tests.random_onnx.worker import DiedError

MOST_ATTEMPTS = 20


@dataclass(frozen=True)
class Failure:
    """`kind` is the same for failures that probably have one cause, and `detail` is this one's."""

    kind: str
    detail: str


def without_particulars(message):
    """A message's first line, less its names, shapes and numbers."""
    return re.sub(r"'[^']*'|\[[^\]]*\]|-?\w*\d+", "_", message.partition("\n")[0])[:200]


def compare(case):
    """The first failure, or None."""
    expected = case.expected()
    stage, place = "compiling", ""
    try:
        program = graphweld.compile(case.model.SerializeToString(), cache=False, threads=2)
        for run, (feeds, wanted) in enumerate(zip(case.feeds(), expected, strict=True)):
            stage, place = "running", f"run {run}: "
            outputs = program.run(feeds)
            for name, want in wanted.items():
                if found := oracle.difference(outputs[name], want):
                    return Failure(f"wrong {found[0]}", f"{place}'{name}' has {found[1]}")
    except Exception as error:
        kind = f"{type(error).__name__} when {stage}: {without_particulars(str(error))}"
        return Failure(kind, f"{place}{error}")
    return None


def check(worker, case):
    """As `compare`, where a crash or a hang is a failure too."""
    try:
        return worker(compare, case)
    except DiedError as error:
        return Failure(str(error), str(error))


def draw(worker, seed):
    """The seed's case, and why ONNX Runtime refused any that were drawn before it."""
    refusals = []
    for attempt in range(MOST_ATTEMPTS):
        try:
            return worker(generator.draw, seed, attempt), refusals
        except (oracle.RefusedError, DiedError) as error:
            refusals.append(str(error))
    raise oracle.RefusedError(f"no graph of seed {seed} runs: {refusals}")
