"""Times single layers and short chains beside ONNX Runtime, and lists the worst."""

import sys
from importlib.util import find_spec
from pathlib import Path

from bench.errors import BenchError
from bench.layers.cases import CASES
from bench.layers.results import family_table, summary, worst_table
from bench.layers.runner import Job, measure_all
from bench.machine import beside_onnxruntime
from bench.page import fill_blocks

WORST = 20


def _names(job: Job, count: int, cases: bool) -> list[str]:
    if cases:
        return list(CASES)
    numbers = [word for word in job.only if word.isdigit()]
    searched = range(count) if len(numbers) < len(job.only) or not numbers else []
    return list(dict.fromkeys([*map(str, searched), *numbers]))


def time_layers(job: Job, count: int, cases: bool, worst: int | None, page: Path | None) -> bool:
    if not find_spec("graphweld"):
        raise BenchError("the graphweld package is missing; `make build` builds it")
    if page and job.only:
        raise BenchError("--page writes the figures of a whole run, so it can't go with --only")
    results = []
    for result in measure_all(job, _names(job, count, cases)):
        print(result.line(), file=sys.stderr, flush=True)
        results.append(result)
    if not results:
        raise BenchError(f"no layer matches {' or '.join(job.only)}")

    options = "--cases" if cases else f"--seed {job.seed} --count {count}"
    parts = [
        f"These figures are from `python -m bench layers {options}`.\n"
        f"{beside_onnxruntime(job.threads)}\n",
        worst_table(results, worst or (len(results) if cases else WORST)),
        *([] if cases else [family_table(results)]),
        summary(results),
    ]
    print(text := "\n".join(parts))
    if page:
        fill_blocks(page, {"cases" if cases else "layers": text})
    return not any(result.failure for result in results)
