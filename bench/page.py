"""The results that `make bench` keeps, and the parts of the manual that are written from them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.engines import OURS, PEERS
from bench.errors import BenchError
from bench.latency_table import latency_table
from bench.machine import Machine
from bench.report import markdown_table
from bench.timing import Timing

HEADLINES = {
    "resnet50-torchscript": "ResNet-50",
    "mobilenetv2-torchscript": "MobileNetV2",
    "inceptionv3-torchscript": "Inception v3",
    "bert-base-torchscript": "BERT-base",
    "distilgpt2-torchscript": "DistilGPT-2",
}
# Each is the tables that `python -m bench NAME` prints, given these words too.
SECTIONS = {
    "calls": [],
    "startup": ["bert-base-torchscript"],
    "matmul": [],
    "fusions": ["--quick"],
    "compute": [],
    "precisions": [],
    "decoders": [],
}


@dataclass(frozen=True)
class Section:
    tables: str
    rounds: int
    passed: bool


@dataclass
class Results:
    """What has been measured on one machine, at one thread count."""

    machine: Machine
    timings: dict[str, Timing | None] = field(default_factory=dict)  # None for a failure.
    sections: dict[str, Section] = field(default_factory=dict)

    def has_passed(self, part: str) -> bool:
        section = self.sections.get(part)
        return section.passed if section else self.timings.get(part) is not None


def _models(results: Results, names: Sequence[str]) -> str:
    timings = {name: results.timings[name] for name in names if name in results.timings}
    counts = sorted({len(timing.rounds_ms[OURS]) for timing in timings.values() if timing})
    text = ""
    if timings:
        text = latency_table(results.machine, timings).rstrip() + "\n\n"
    if counts:
        text += f"Each model was timed for {' or '.join(map(str, counts))} rounds.\n"
    if missing := [name for name in names if name not in timings]:
        text += f"These were not measured: {', '.join(missing)}.\n"
    return text


def _section(results: Results, name: str) -> str:
    command = " ".join(["python -m bench", name, *SECTIONS[name]])
    if not (section := results.sections.get(name)):
        return f"This was not measured. `{command}` measures it.\n"
    return f"These figures are from `{command} --rounds {section.rounds}`.\n\n{section.tables}"


def page_blocks(results: Results, names: Sequence[str]) -> dict[str, str]:
    """The generated text of the performance page, for a table of the models `names`."""
    return {
        "machine": f"{results.machine.describe()}\n",
        "models": _models(results, names),
        **{name: _section(results, name) for name in SECTIONS},
    }


def readme_blocks(results: Results) -> dict[str, str]:
    timings = {
        title: timing for name, title in HEADLINES.items() if (timing := results.timings.get(name))
    }
    rows = {
        f"Speed-up over {peer}": [
            f"{ratio.median:.2f}x" if (ratio := timing.speedup(peer)) else ""
            for timing in timings.values()
        ]
        for peer in PEERS
    }
    rows["Seconds to compile"] = [f"{each.compile_cost.seconds:.1f}" for each in timings.values()]
    corner = f"{results.machine.processor}, {results.machine.threads} threads"
    return {"headlines": markdown_table([corner, *timings], rows, list) if timings else ""}


def fill_blocks(file: Path, blocks: Mapping[str, str]) -> None:
    """Replaces the text between each block's two comments."""
    text = file.read_text()
    for name, block in blocks.items():
        start, end = f" writes {name} from here. -->", "<!-- To here. -->"
        found = re.search(f"{re.escape(start)}(.*?){re.escape(end)}", text, re.DOTALL)
        if not found:
            raise BenchError(f"{file} lacks the line that ends in '{start}', with '{end}' after it")
        text = f"{text[: found.start(1)]}\n\n{block.strip()}\n\n{text[found.end(1) :]}"
    file.write_text(text)
