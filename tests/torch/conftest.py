"""Compiles through PyTorch's entry point, and records what graphweld is asked to do."""

from dataclasses import dataclass, field

import pytest
import torch

import graphweld


@dataclass
class Record:
    compiles: list = field(default_factory=list)  # The keywords of each, with only names as values.
    runs: list = field(default_factory=list)  # The feeds and the outputs' arrays of each.


@pytest.fixture(autouse=True)
def record(monkeypatch):
    record = Record()
    real_compile, real_run = graphweld.compile, graphweld.Program.run

    def compile(model, **keywords):
        record.compiles.append(keywords | {"values": list(keywords["values"])})
        return real_compile(model, **keywords)

    def run(program, feeds, out):
        record.runs.append((feeds, out))
        return real_run(program, feeds, out)

    monkeypatch.setattr(graphweld, "compile", compile)
    monkeypatch.setattr(graphweld.Program, "run", run)
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield record


def pytest_itemcollected(item):
    """A graph that falls back fails its test, unless the test expects the warning."""
    if item.path.parent.name == "torch":
        item.add_marker(pytest.mark.filterwarnings("error:graphweld"))
