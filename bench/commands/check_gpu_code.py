"""Verifies models on PoCL, assembles them for NVIDIA and links them for AMD. Times nothing."""

import json
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.engines import GRAPHWELD
from bench.gpu.assembly import Assembled, assemble
from bench.models import Model
from bench.process import ROOT, output_of
from bench.report import attempt, markdown_table

MODELS = [
    f"{name}-{form}"
    for name in ("resnet50", "bert-base", "distilgpt2")
    for form in ("torchscript", "fp16")
]
HEADER = [
    "Model",
    "Result",
    "Error on PoCL",
    "Kernels",
    "Most registers",
    "Spilled bytes",
    "Products with mma.sync",
]


@dataclass(frozen=True)
class Findings:
    is_half: bool
    is_verified: bool
    error: float
    sm_80: list[Assembled]
    sm_90: list[Assembled]

    @property
    def passed(self) -> bool:
        return self.is_verified and all(
            kernel.spilled_bytes == 0 and kernel.has_mma == (self.is_half and kernel.is_product)
            for kernel in self.sm_80 + self.sm_90
        )

    def cells(self) -> list[str]:
        both = self.sm_80 + self.sm_90
        products = [kernel.has_mma for kernel in self.sm_80 if kernel.is_product]
        return [
            "passed" if self.passed else "failed",
            f"{self.error:.1e}",
            str(len(self.sm_80)),
            str(max(kernel.registers for kernel in both)),
            str(sum(kernel.spilled_bytes for kernel in both)),
            f"{sum(products)} of {len(products)}",
        ]


def _check(model: Model) -> Findings:
    # The linker refuses an undefined symbol.
    with tempfile.TemporaryDirectory() as folder:
        output_of(
            GRAPHWELD, "compile", model.source, "--arch", "gfx942", "-o", Path(folder) / "m.weld"
        )
    verify = ["verify", model.source, "--target", "opencl", "--inputs", model.inputs, "--json"]
    report = json.loads(output_of(ROOT / "scripts/with-pocl.sh", GRAPHWELD, *verify, accept=(0, 1)))
    error = max(math.inf if each["error"] is None else each["error"] for each in report["outputs"])
    kernels = [assemble(GRAPHWELD, model.source, arch) for arch in ("sm_80", "sm_90")]
    return Findings(model.precision == "fp16", report["passed"], error, *kernels)


def check_gpu_code(models: Sequence[Model]) -> bool:
    findings = {model.name: attempt(model.name, partial(_check, model)) for model in models}
    print(markdown_table(HEADER, findings, Findings.cells))
    return all(each and each.passed for each in findings.values())
