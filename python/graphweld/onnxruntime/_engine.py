"""What stands behind a session: graphweld's programs, or the real ONNX Runtime."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

import graphweld
from graphweld.onnxruntime._description import ModelMetadata, NodeArg
from graphweld.onnxruntime._options import RunOptions


class Engine(Protocol):
    @property
    def program(self) -> graphweld.Program | None: ...
    def inputs(self) -> list[NodeArg]: ...
    def outputs(self) -> list[NodeArg]: ...
    def overridable(self) -> list[NodeArg]: ...
    def metadata(self) -> ModelMetadata: ...
    def end_profiling(self) -> str: ...
    def profiling_start_ns(self) -> int: ...
    def run(
        self,
        names: Sequence[str] | None,
        feeds: Mapping[str, object],
        options: RunOptions | None,
        out: Mapping[str, NDArray[Any]] | None,
    ) -> list[Any]:
        """May write outputs into the arrays in `out`, which it then returns in their place."""

    def run_in_place(
        self,
        pairs: Mapping[str, str],
        feeds: Mapping[str, Any],
        options: RunOptions | None,
        out: Mapping[str, NDArray[Any]],
    ) -> dict[str, NDArray[Any]] | None:
        """Writes outputs over the inputs that they are paired with, and returns the others.

        None means that nothing has changed, and that `run` must do the work or give the error.
        """
