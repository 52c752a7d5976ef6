"""What `importlib.metadata` is told where the real ONNX Runtime isn't installed."""

from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

from graphweld.onnxruntime._real import NAME
from graphweld.onnxruntime._settings import get_build_info, get_version_string


class StandInDistribution(Distribution):
    def read_text(self, filename: str) -> str | None:
        fields = f"Name: {NAME}\nVersion: {get_version_string()}\nSummary: {get_build_info()}\n"
        files = {"METADATA": f"Metadata-Version: 2.1\n{fields}", "top_level.txt": f"{NAME}\n"}
        return files.get(filename)

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).parents[1] / path
