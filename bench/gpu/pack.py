"""Packs the runtime, compiled models and a script that checks, tunes and times them on a GPU."""

import argparse
import json
import re
import shutil
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.errors import exit_with
from bench.gpu.gpu_check.hollow import write_hollow
from bench.gpu.gpu_check.models import checked_cases, cpu_cases, gpu_cases
from bench.gpu.gpu_check.networks import Network
from bench.gpu.gpu_check.onnx_file import write_onnx
from bench.process import ROOT, output_of

# The rest of what the runtime needs is on every Linux machine.
CARRIED_LIBRARIES = re.compile(r"=> (\S*/lib(?:fmt|xxhash)\S*)")
MOST_BYTES = 60e6


@dataclass(frozen=True)
class Contents:
    arch: str
    scale: int = 4  # Of the single layers that are checked.
    is_full: bool = True
    candidates: int = 8
    only: str = ""  # A regular expression, which the cases' names have to hold.


def _options(part: str, network: Network, contents: Contents) -> list[str]:
    if part == "cpu":
        return ["--arch", "portable" if contents.is_full else "native"]
    candidates = min(contents.candidates, 3) if part == "check" else contents.candidates
    options = ["--arch", contents.arch, "--candidates", str(candidates)]
    if network.compute:
        options += ["--compute", network.compute]
    return options + [f"--state={name}={result}" for name, result in network.states.items()]


def _add_model(part: str, network: Network, stem: Path, contents: Contents, command: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        source, weld = write_onnx(network, Path(name)), Path(name, "model.weld")
        output_of(
            command, "compile", source, "--no-cache", "-o", weld, *_options(part, network, contents)
        )
        if part != "check":
            write_hollow(weld, stem.with_suffix(".hollow"))
            return
        shutil.copy(weld, stem.with_suffix(".weld"))
        inputs, wanted = Path(name, "inputs.npz"), stem.with_suffix(".npz")
        reference = command, "run", source, "--target", "reference"
        states: dict[str, Any] = {}
        for _ in range(network.checked_steps):
            np.savez(inputs, allow_pickle=False, **network.inputs | states)
            output_of(*reference, "--inputs", inputs, "-o", wanted)
            with np.load(wanted) as results:
                states = {state: results[result] for state, result in network.states.items()}


def write_pack(path: Path, contents: Contents, graphweld: Path, libraries: Path) -> None:
    parts = {
        "check": checked_cases(contents.scale),
        "gpu": gpu_cases(contents.is_full),
        "cpu": cpu_cases(contents.is_full),
    }
    cases = {part: [x for x in own if re.search(contents.only, x)] for part, own in parts.items()}
    with tempfile.TemporaryDirectory() as name:
        pack = Path(name)
        for folder in ("lib", "models"):
            (pack / folder).mkdir()
        runtime = libraries / "libgraphweld_runtime.so"
        for library in (runtime, *CARRIED_LIBRARIES.findall(output_of("ldd", runtime))):
            shutil.copy(library, pack / "lib")
        for part, names in cases.items():
            for case in names:
                _add_model(part, parts[part][case](), pack / "models" / case, contents, graphweld)
        (pack / "manifest.json").write_text(json.dumps(vars(contents) | {"cases": cases}))
        script = Path(__file__).with_name("gpu_check")
        shutil.copytree(script, pack / script.name, ignore=shutil.ignore_patterns("__pycache__"))
        path.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(path, "w:gz", compresslevel=6) as archive:
            archive.add(pack, "graphweld-gpu-check")


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu.pack", description=__doc__)
    add = parser.add_argument
    add("--arch", default="sm_80", help="that of the GPU, or an earlier one of NVIDIA's (sm_80)")
    add("--candidates", type=int, default=Contents.candidates, help="for each timed kernel (8)")
    add("--reduced", action="store_true", help="cut the models down, as for OpenCL on a CPU")
    add("--only", default="", metavar="REGEX", help="only the cases with this in their names")
    add("--libraries", type=Path, default=ROOT / "build-runtime/lib", help="the runtime's folder")
    given = parser.parse_args()
    scale = 1 if given.reduced else Contents.scale
    contents = Contents(given.arch, scale, not given.reduced, given.candidates, given.only)
    path = ROOT / "dist" / "graphweld-gpu-check.tar.gz"
    write_pack(path, contents, ROOT / "build/bin/graphweld", given.libraries)
    size = path.stat().st_size
    print(f"wrote {path}: {size / 1e6:.1f} MB")
    print("Unpack it beside a GPU, and run `python3 -m gpu_check` in its folder.")
    if size > MOST_BYTES:
        print(f"That is more than {MOST_BYTES / 1e6:.0f} MB. Try fewer --candidates.")
    return size <= MOST_BYTES


if __name__ == "__main__":
    exit_with(main)
