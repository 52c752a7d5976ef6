"""Exports the benchmark models, and measures graphweld on them beside other engines."""

import os
import sys
from pathlib import Path

# The package that `make build` leaves is the one to measure, in child processes too.
os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent.parent / "build/python")
sys.path.insert(0, os.environ["PYTHONPATH"])

# The peers report their use over the network unless told otherwise before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
