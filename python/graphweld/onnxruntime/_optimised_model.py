"""The file that `optimized_model_filepath` asks for."""

import copy
from pathlib import Path
from typing import Any

from graphweld.onnxruntime._description import Description
from graphweld.onnxruntime._errors import Fail
from graphweld.onnxruntime._fallback import RealEngine
from graphweld.onnxruntime._options import SessionOptions
from graphweld.onnxruntime._settings import log_warning


def write_with_real(source: str | bytes, options: SessionOptions, **keywords: Any) -> None:
    options = copy.copy(options)
    options.enable_profiling = False
    RealEngine(source, options, **keywords)


def write_copy(source: str | bytes, options: SessionOptions) -> None:
    """A script may go on to open the optimised model, and the model itself serves for it."""
    model = Description.read(source, options)
    outcome = "no optimised model is written"
    if model and not model.has_external_data:
        try:
            contents = Path(source).read_bytes() if isinstance(source, str) else source
            Path(options.optimized_model_filepath).write_bytes(contents)
        except OSError as error:
            raise Fail.because(f"the optimised model can't be written: {error}") from None
        outcome = "the optimised model is a plain copy"
    log_warning(f"{outcome}; `session.program.save` writes a .weld", options.log_severity_level)
