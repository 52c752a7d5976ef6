"""Latency, compile time and compile memory of the exported models."""

from collections.abc import Sequence
from functools import partial

from bench.latency_table import latency_table
from bench.machine import probe_machine
from bench.models import Model
from bench.report import attempt
from bench.timing import Method, time_model


def time_models(models: Sequence[Model], method: Method) -> bool:
    machine = probe_machine(method.threads)
    timings = {
        model.name: attempt(model.name, partial(time_model, model, method)) for model in models
    }
    print(machine.describe(), method.describe(), "", latency_table(machine, timings), sep="\n")
    return all(timings.values())
