"""The provider's library serves a C program, and shows a process nothing but its entry points."""

import subprocess
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest

from graphweld import provider
from tests.conftest import BUILD, IS_SANITIZED
from tests.provider.sessions import dense


def output_of(*words):
    return subprocess.check_output(words, text=True)


def test_it_exports_only_the_entry_points():
    listing = output_of("nm", "--dynamic", "--defined-only", provider.get_library_path())
    names = [line.split()[-1] for line in listing.splitlines()]
    assert names == ["CreateEpFactories", "ReleaseEpFactory"]


def test_it_links_neither_llvm_nor_protobuf():
    libraries = output_of("ldd", provider.get_library_path()).lower()
    assert not [name for name in ("llvm.", "libllvm", "mlir", "protobuf") if name in libraries]


@pytest.mark.skipif(BUILD.name != "build" or IS_SANITIZED, reason="it links no instruments")
def test_a_c_program_uses_it():
    [library] = Path(ort.__file__).parent.glob("capi/libonnxruntime.so.*")
    Path("libonnxruntime.so.1").symlink_to(library)
    example = BUILD / "tests/provider/libprovider_example.a"
    output_of("clang-22", example, library, "-Wl,-rpath,$ORIGIN", "-o", "example")
    Path("model.onnx").write_bytes(dense())

    printed = output_of("./example", provider.get_library_path(), "model.onnx", "32")
    peer = ort.InferenceSession(dense(), providers=["CPUExecutionProvider"])
    [want] = peer.run(None, {"x": np.ones((1, 32), np.float32)})
    np.testing.assert_allclose(np.array(printed.split(), np.float32), want[0], atol=1e-5)
