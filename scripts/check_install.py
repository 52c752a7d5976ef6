"""Compiles, saves, loads and runs a model with the graphweld package that is installed."""

import argparse
import re
import sys
from pathlib import Path

import numpy as np

import graphweld
import graphweld.onnxruntime

# What the manylinux standard lets a wheel take from the system.
SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+|atomic)\.so")


def libraries() -> set[Path]:
    return set(map(Path, re.findall(r"/.*\.so[.\d]*$", Path("/proc/self/maps").read_text(), re.M)))


def problems(model: str, self_contained: bool) -> list[str]:
    random = np.random.default_rng(0)  # It loads libraries of Python's own, so it comes first.
    before = libraries()
    graphweld.compile(model).save("model.weld")
    program = graphweld.load("model.weld")
    feeds = {
        port.name: random.random(list(map(int, port.shape))).astype(port.dtype)
        for port in program.inputs
    }
    want = graphweld.compile(model, target="reference").run(feeds)
    found = [
        f"the output '{name}' differs from the reference"
        for name, got in program.run(feeds).items()
        if not np.allclose(got, want[name], rtol=1e-4, atol=1e-6)
    ]
    if len(graphweld.onnxruntime.InferenceSession(model).run(None, feeds)) != len(want):
        found.append("the stand-in for ONNX Runtime doesn't give every output")
    if not Path(graphweld.__file__).is_relative_to(sys.prefix):
        found.append(f"{graphweld.__file__} isn't the installed package")
    if self_contained:
        added = (libraries() - before) | {path for path in before if "libfmt" in path.name}
        found += [
            f"the wheel doesn't carry {path}"
            for path in added
            if not path.is_relative_to(sys.prefix)
            and not SYSTEM_LIBRARY.match(path.name)
            and "lib-dynload" not in path.parts
        ]
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="with float inputs of fixed sizes")
    parser.add_argument("--self-contained", action="store_true", help="check the libraries too")
    options = parser.parse_args()
    sys.exit("\n".join(problems(options.model, options.self_contained)) or None)
