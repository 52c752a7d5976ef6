"""A session's runs and their kernels, as a file in Chrome's trace format."""

import contextlib
import json
import os
import threading
import time
import weakref
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from graphweld.onnxruntime._devices import CPU_PROVIDER
from graphweld.onnxruntime._errors import Fail

_Result = TypeVar("_Result")

_MOST_EVENTS = 1_000_000


class Profile:
    """Events have the fields and the names that ONNX Runtime's own tools look for."""

    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._origin = time.monotonic_ns()
        started = datetime.fromtimestamp(self.start_ns / 1e9)
        self._name = f"{prefix}_{started:%Y-%m-%d_%H-%M-%S_%f}.json"
        self._path = Path(self._name).absolute()
        self._events: list[dict[str, Any]] = []
        self._is_written = False

    def start(self, owner: object) -> None:
        """Ends the opening of the session. If nobody asks for the file, it appears as that goes."""
        self._add("Session", "session_initialization", self._origin, time.monotonic_ns())
        weakref.finalize(owner, self._write_unasked, os.getpid())

    def record(self, run: Callable[[list[Any]], _Result]) -> _Result:
        """`run` fills a list with its launches."""
        launches: list[tuple[str, str, list[str], int, int]] = []
        start = time.monotonic_ns()
        result = run(launches)
        end = time.monotonic_ns()
        for index, (name, kind, nodes, began, length) in enumerate(launches):
            details = {"op_name": kind, "node_index": str(index), "nodes": nodes}
            event = f"{name}_kernel_time"
            self._add("Node", event, began, began + length, provider=CPU_PROVIDER, **details)
        self._add("Session", "model_run", start, end)
        return result

    def write(self) -> str:
        self._is_written = True
        try:
            self._path.write_text("[\n" + ",\n".join(map(json.dumps, self._events)) + "\n]\n")
        except OSError as error:
            raise Fail.because(f"the profile can't be written: {error}") from None
        return self._name

    def _write_unasked(self, process: int) -> None:
        if not self._is_written and os.getpid() == process:
            with contextlib.suppress(Fail):
                self.write()

    def _add(self, category: str, name: str, start: int, end: int, **details: object) -> None:
        if len(self._events) >= _MOST_EVENTS:
            return
        first, last = ((moment - self._origin) // 1000 for moment in (start, end))
        self._events.append(
            {
                "cat": category,
                "pid": os.getpid(),
                "tid": threading.get_native_id(),
                "dur": last - first,
                "ts": first,
                "ph": "X",
                "name": name,
                "args": details,
            }
        )
