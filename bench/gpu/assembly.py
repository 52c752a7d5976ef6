"""Has NVIDIA's assembler take the PTX of a model."""

import re
import subprocess
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.errors import BenchError
from bench.process import output_of

PTXAS = Path(sysconfig.get_path("purelib")) / "nvidia/cuda_nvcc/bin/ptxas"


@dataclass(frozen=True)
class Assembled:
    name: str
    registers: int
    spilled_bytes: int
    has_mma: bool

    @property
    def is_product(self) -> bool:
        return self.name.startswith(("matmul", "conv", "attention"))


def _assemble(ptx: str, arch: str) -> Assembled:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "kernel.ptx").write_text(ptx)
        command = [str(PTXAS), "--verbose", f"--gpu-name={arch}", "kernel.ptx"]
        log = subprocess.run(
            command, capture_output=True, text=True, cwd=folder, check=False
        ).stderr
    found = re.search(
        r"function '(\w+)'.* (\d+) bytes spill stores.*Used (\d+) registers", log, re.DOTALL
    )
    if not found:
        raise BenchError(f"ptxas refused a kernel: {log}")
    return Assembled(found[1], int(found[3]), int(found[2]), "mma.sync" in ptx)


def assemble(graphweld: Path, model: Path, arch: str) -> list[Assembled]:
    listing = output_of(graphweld, "explain", model, "--arch", arch, "--emit", "asm")
    return [_assemble(f".version{module}", arch) for module in listing.split(".version")[1:]]
