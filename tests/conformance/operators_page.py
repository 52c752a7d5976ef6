"""Writes docs/operators.md from the importer's table of operators and from cases.toml."""

import os
import subprocess
import textwrap
from pathlib import Path
from string import Template

import onnx
from node_cases import BOUND, EXPECTED, NAMES, PASSING

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("GRAPHWELD_BUILD", "build")
PATH = ROOT / "docs/operators.md"
MICROSOFT = "com.microsoft."


def paragraph(names):
    return textwrap.fill(", ".join(sorted(names)) + ".", 100)


def rows_of(groups):
    return "\n".join(f"| {group['reason']} | {len(group['cases'])} |" for group in groups)


def page():
    listing = subprocess.check_output([BUILD / "tests/bin/list_operators"], text=True)
    supported = set(listing.split())
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if schema.domain == ""}
    microsoft = {name for name in supported if name.startswith(MICROSOFT)}
    return Template(Path(__file__).with_name("operators_page.md").read_text()).substitute(
        version=onnx.__version__,
        opset=onnx.defs.onnx_opset_version(),
        total=f"{len(NAMES):,}",
        passed=f"{len(PASSING):,}",
        direct=f"{len(PASSING) - len(BOUND):,}",
        bound=len(BOUND),
        drawn=len(EXPECTED["drawn"]),
        misstated=rows_of(EXPECTED["misstated"]),
        inexact=rows_of(EXPECTED["inexact"]),
        refusals=rows_of(EXPECTED["refused"]),
        supported_count=len(supported & standard),
        standard_count=len(standard),
        supported=paragraph(supported & standard),
        missing=paragraph(standard - supported),
        microsoft=paragraph({name.removeprefix(MICROSOFT) for name in microsoft}),
        others=paragraph(supported - standard - microsoft),
    )


if __name__ == "__main__":
    PATH.write_text(page())
