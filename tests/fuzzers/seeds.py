"""A pytest plug-in that keeps the small files that the tests write, as the fuzzers' seeds."""

import hashlib
from pathlib import Path

import pytest

FUZZERS = {".onnx": "onnx", ".weld": "weld", ".npy": "arrays", ".npz": "arrays"}
MOST_BYTES = 1 << 15


def pytest_addoption(parser):
    parser.addoption("--seeds", type=Path, help="the folder that gets one folder for each fuzzer")


def fuzzer_for(file):
    if file.suffix == ".pb":
        return "arrays" if file.stem == "in" else "tensorflow"
    return FUZZERS.get(file.suffix)


@pytest.fixture(autouse=True)
def _keep_seeds(request, tmp_path):
    yield
    for file in tmp_path.iterdir():
        if (fuzzer := fuzzer_for(file)) and file.is_file() and file.stat().st_size <= MOST_BYTES:
            folder = request.config.rootpath / request.config.option.seeds / fuzzer
            folder.mkdir(parents=True, exist_ok=True)
            content = file.read_bytes()
            (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)
