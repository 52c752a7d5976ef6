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
from bench.timing import Method

DYNAMIC = ["bert-base-dynamic", "resnet50-dynamic"]
HEADER = ["ms", "Baseline ms", "Speed-up", "MB", "Source MB"]


def _run_ms(program: graphweld.Program, feeds: Arrays) -> float:
    start = time.perf_counter()
    program.run(feeds)
    return 1e3 * (time.perf_counter() - start)


def _compile(model: Model, weld: Path, threads: int, fixed: bool) -> graphweld.Program:
    compile_model(model, weld, fixed_shapes(model) if fixed else [])
    return graphweld.load(weld, threads=threads, check_weights=False)


def _pair(model: Model, baseline: Model, method: Method) -> list[str]:
    """Both share one process and its workers, so they can alternate run by run."""
    with tempfile.TemporaryDirectory() as name:
        welds = [Path(name) / "model.weld", Path(name) / "baseline.weld"]
        programs = [
            _compile(model, welds[0], method.threads, fixed=model != baseline),
            _compile(baseline, welds[1], method.threads, fixed=True),
        ]
        sides = list(
            zip(programs, (load_arrays(each.inputs) for each in (model, baseline)), strict=True)
        )
        for side in sides:
            _run_ms(*side)
        deadline = time.monotonic() + method.rounds * method.seconds
        ours: list[float] = []
        theirs: list[float] = []
        while len(ours) < method.rounds or time.monotonic() < deadline:
            ours.append(_run_ms(*sides[0]))
            theirs.append(_run_ms(*sides[1]))
        sizes = [welds[0].stat().st_size, model.size_bytes()]
    return [
        *(f"{statistics.median(times):.3g}" for times in (ours, theirs)),
        str(speedup(ours[-500:], theirs[-500:])),
        *(f"{size / 1e6:.0f}" for size in sizes),
    ]


def _new_shape(model: Model, method: Method) -> list[str]:
    """A run after a change of shape, less a repeated one. The smallest inputs show it best."""
    with tempfile.TemporaryDirectory() as name:
        program = _compile(model, Path(name) / "model.weld", method.threads, fixed=False)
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
