"""Dynamic sizes against fixed ones, and reduced models against their fp32 forms."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import graphweld
from bench.engines import compile_model, fixed_shapes
from bench.export.reduced import ROWS
from bench.models import Arrays, Model, load_arrays
from bench.ratios import speedup
from bench.report import attempt, markdown_table
from bench.timing import Method, alternate

DYNAMIC = ["bert-base-dynamic", "resnet50-dynamic"]
HEADER = ["ms", "Baseline ms", "Speed-up", "MB", "Source MB"]


def _run_ms(program: graphweld.Program, feeds: Arrays) -> float:
    start = time.perf_counter()
    program.run(feeds)
    return 1e3 * (time.perf_counter() - start)


def _pair(model: Model, baseline: Model, method: Method) -> list[str]:
    """A model that is its own baseline keeps its dynamic sizes."""
    with tempfile.TemporaryDirectory() as name:
        weld, fixed = Path(name) / "model.weld", Path(name) / "baseline.weld"
        compile_model(model, weld, [] if model == baseline else fixed_shapes(model))
        compile_model(baseline, fixed, fixed_shapes(baseline))
        sides = {"ours": (weld, model.inputs), "baseline": (fixed, baseline.inputs)}
        times = alternate(sides, method)
        sizes = [weld.stat().st_size, model.size_bytes()]
    return [
        *(f"{statistics.median(each):.4g}" for each in times.values()),
        str(speedup(times["ours"], times["baseline"])),
        *(f"{size / 1e6:.0f}" for size in sizes),
    ]


def _new_shape(model: Model, method: Method) -> list[str]:
    """A run after a change of shape, less a repeated one. The smallest inputs show it best."""
    with tempfile.TemporaryDirectory() as name:
        compile_model(model, Path(name) / "model.weld")
        program = graphweld.load(Path(name) / "model.weld", threads=method.threads)
        inputs = load_arrays(model.inputs)
        changed, repeated = [], []
        for step in range(200):
            length = 1 + step % 2
            feeds = {key: x[..., :length, :length].copy() for key, x in inputs.items()}
            changed.append(_run_ms(program, feeds))
            repeated.append(_run_ms(program, feeds))
    return [f"{statistics.median(a - b for a, b in zip(changed, repeated, strict=True)):.2f}"]


def _fp32_form(model: Model) -> Model:
    return Model(model.folder.with_name(ROWS[model.folder.name][0]), model.case)


def time_variants(models: Sequence[Model], method: Method) -> bool:
    dynamic = [model for model in models if model.name in DYNAMIC]
    reduced = [model for model in models if model.precision != "fp32"]
    tables: list[tuple[list[str], list[Model], Callable[[Model], list[str]]]] = [
        (["Dynamic against fixed", *HEADER], dynamic, lambda model: _pair(model, model, method)),
        (["Dynamic model", "A new shape adds, ms"], dynamic, partial(_new_shape, method=method)),
        (["Against fp32", *HEADER], reduced, lambda model: _pair(model, _fp32_form(model), method)),
    ]
    passed = True
    for header, chosen, work in tables:
        rows = {model.name: attempt(model.name, partial(work, model)) for model in chosen}
        print(markdown_table(header, rows, list), flush=True)
        passed = passed and all(rows.values())
    return passed
