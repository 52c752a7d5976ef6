"""The most that many cores could gain over one, by each kernel's time and its count of tasks."""

import json
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.engines import GRAPHWELD, compile_model, fixed_shapes
from bench.machine import probe_machine
from bench.models import Model
from bench.page import fill_blocks
from bench.process import output_of
from bench.report import attempt, markdown_table

MODELS = [
    "resnet50-torchscript",
    "densenet121-torchscript",
    "inceptionv3-torchscript",
    "mobilenetv2-torchscript",
    "efficientnet-b0-torchscript",
    "bert-base-torchscript",
]


@dataclass(frozen=True)
class Kernel:
    name: str
    schedule: str
    serial_ms: float
    tasks: int

    def dealt_ms(self, workers: int) -> float:
        """The time of the worker with the most tasks, if all tasks take equally long."""
        return self.serial_ms * math.ceil(self.tasks / workers) / self.tasks

    def lost_ms(self, workers: int) -> float:
        return self.dealt_ms(workers) - self.serial_ms / workers


def ceiling(kernels: Sequence[Kernel], workers: int) -> float:
    return sum(each.serial_ms for each in kernels) / sum(each.dealt_ms(workers) for each in kernels)


def measure_kernels(model: Model, threads: int) -> list[Kernel]:
    with tempfile.TemporaryDirectory() as folder:
        weld = Path(folder) / "model.weld"
        compile_model(model, weld, fixed_shapes(model))
        timing = ["perf", weld, "--inputs", model.inputs, "--kernels", "--threads", 1, "--json"]
        timed = json.loads(output_of(GRAPHWELD, *timing))
        plan = json.loads(output_of(GRAPHWELD, "explain", weld, "--threads", threads, "--json"))
    # A count that depends on the data is taken as 1, and so is that of an empty kernel.
    tasks = {each["name"]: each["tasks"] or 1 for each in plan["kernels"]}
    return [
        Kernel(each["name"], each["schedule"], each["median_ms"], tasks[each["name"]])
        for each in timed["kernels"]
    ]


def _cells(threads: int, kernels: Sequence[Kernel]) -> list[str]:
    return [
        str(len(kernels)),
        f"{sum(each.serial_ms for each in kernels):.4g}",
        f"{sum(each.dealt_ms(threads) for each in kernels):.4g}",
        f"{ceiling(kernels, threads):.1f}x",
    ]


def _worst_table(model: str, kernels: Sequence[Kernel], threads: int, count: int) -> str:
    total_ms = sum(each.dealt_ms(threads) for each in kernels)
    worst = sorted(kernels, key=lambda each: each.lost_ms(threads), reverse=True)[:count]
    rows = {
        each.name: [
            f"{each.serial_ms:.4g}",
            str(each.tasks),
            f"{each.lost_ms(threads) / total_ms:.1%}",
            each.schedule,
        ]
        for each in worst
    }
    return markdown_table([model, "One thread, ms", "Tasks", "Time lost", "Schedule"], rows, list)


def time_ceiling(models: Sequence[Model], threads: int, worst: int, page: Path | None) -> bool:
    measured = {
        model.name: attempt(model.name, partial(measure_kernels, model, threads))
        for model in models
    }
    for name, kernels in measured.items():
        if kernels and worst > 0:
            print(_worst_table(name, kernels, threads, worst))
    header = ["Model", "Kernels", "One thread, ms", f"Dealt to {threads} workers, ms", "Ceiling"]
    table = markdown_table(header, measured, partial(_cells, threads))
    print(table)
    if page:
        fill_blocks(page, {"ceiling": f"Measured on: {probe_machine(1).processor}.\n\n{table}"})
    return all(measured.values())
