import importlib

import pytest

import graphweld as gw
from tests.cli import models


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def dense():
    return gw.compile(models.dense())


@pytest.fixture(params=["onnxruntime", "graphweld.onnxruntime"])
def ort(request):
    """ONNX Runtime passes the same test as its stand-in, so the test expects the right thing."""
    return importlib.import_module(request.param)
