import onnxruntime as ort
import pytest

from graphweld import Error, provider


@pytest.fixture(scope="session", autouse=True)
def _registered():
    try:
        path = provider.get_library_path()
    except Error as error:
        pytest.skip(str(error))
    ort.register_execution_provider_library("graphweld", path)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
