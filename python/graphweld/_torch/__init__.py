"""The back end of `torch.compile(model, backend="graphweld")`.

Only PyTorch imports this package, through the entry point in pyproject.toml.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from graphweld._errors import Error
from graphweld._options import Keywords, Options
from graphweld._torch import _fallback
from graphweld._torch._runner import Runner

# They speak of a model's tensors by name, and those of Dynamo's graphs have no lasting names.
_NAMING_KEYWORDS = {"shapes", "dims", "batch", "outputs", "values", "int8", "calibration"}
_KEYWORDS = {*Keywords.__annotations__, "cache"} - _NAMING_KEYWORDS


class Backend:
    def __call__(
        self,
        module: torch.fx.GraphModule,
        example_inputs: Sequence[object],
        *,
        mode: str | None = None,  # Inductor's presets, which mean nothing here.
        options: Mapping[str, Any] | None = None,
    ) -> Callable[..., Any]:
        keywords = dict(options or {})
        if unknown := sorted(keywords.keys() - _KEYWORDS):
            expected = ", ".join(sorted(_KEYWORDS))
            raise Error(f"options: expected some of {expected}, but found {unknown[0]!r}")
        Options(**{name: value for name, value in keywords.items() if name != "cache"})
        return Runner(module, example_inputs, keywords).run

    def reset(self) -> None:
        """`torch.compiler.reset` calls it."""
        _fallback.forget_warnings()


backend = Backend()
