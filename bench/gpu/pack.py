"""Packs the runtime, small compiled models, their expected results and a script to check them."""

import argparse
import json
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.errors import exit_with
from bench.gpu.gpu_check.networks import Network, networks
from bench.process import ROOT, output_of

# The rest of what the runtime needs is on every Linux machine.
CARRIED_LIBRARIES = re.compile(r"=> (\S*/lib(?:fmt|xxhash)\S*)")


def to_onnx(network: Network) -> onnx.ModelProto:
    element_type = helper.np_dtype_to_tensor_dtype(network.x.dtype)
    graph = helper.make_graph(
        [
            helper.make_node(n.operator, n.operands, [n.result], **n.attributes)
            for n in network.nodes
        ],
        "network",
        [helper.make_tensor_value_info("x", element_type, network.x.shape)],
        [onnx.ValueInfoProto(name=network.nodes[-1].result)],
        [numpy_helper.from_array(array, name) for name, array in network.constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)])


def _add_model(network: Network, stem: Path, arch: str, graphweld: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        source, inputs, outputs = (Path(name) / file for file in ("m.onnx", "in.npz", "out.npz"))
        onnx.save(to_onnx(network), source)
        np.savez(inputs, x=network.x)
        output_of(graphweld, "compile", source, "--arch", arch, "-o", stem.with_suffix(".weld"))
        output_of(
            graphweld, "run", source, "--target", "reference", "--inputs", inputs, "-o", outputs
        )
        with np.load(outputs) as expected:
            np.save(stem.with_suffix(".npy"), expected[network.nodes[-1].result])


def write_pack(path: Path, arch: str, scale: int, graphweld: Path, libraries: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        pack = Path(name)
        for folder in ("lib", "models"):
            (pack / folder).mkdir()
        runtime = libraries / "libgraphweld_runtime.so"
        for library in (runtime, *CARRIED_LIBRARIES.findall(output_of("ldd", runtime))):
            shutil.copy(library, pack / "lib")
        for model, network in networks(scale).items():
            _add_model(network, pack / "models" / model, arch, graphweld)
        (pack / "manifest.json").write_text(json.dumps({"arch": arch, "scale": scale}))
        script = Path(__file__).with_name("gpu_check")
        shutil.copytree(script, pack / script.name, ignore=shutil.ignore_patterns("__pycache__"))
        path.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(path, "w:gz", compresslevel=1) as archive:
            archive.add(pack, "graphweld-gpu-check")


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu.pack", description=__doc__)
    parser.add_argument("--arch", default="sm_80", help="sm_80, which later NVIDIA GPUs run too")
    arch = parser.parse_args().arch
    path = ROOT / "dist" / "graphweld-gpu-check.tar.gz"
    write_pack(path, arch, 8, ROOT / "build/bin/graphweld", ROOT / "build-runtime/lib")
    print(f"wrote {path}: {path.stat().st_size / 1e6:.1f} MB")
    print("Unpack it beside a GPU, and run `python3 -m gpu_check` in its folder.")
    return True


if __name__ == "__main__":
    exit_with(main)
