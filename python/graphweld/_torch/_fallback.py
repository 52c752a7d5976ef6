"""Says why a graph runs eagerly, once for each reason."""

import warnings

_reported: set[str] = set()


class UnsupportedError(Exception):
    """Its message ends the sentence "A graph runs eagerly, because ..."."""


def warn(error: Exception) -> None:
    reason = str(error) if isinstance(error, UnsupportedError) else f"of this: {_cause(error)}"
    if reason not in _reported:
        _reported.add(reason)
        warnings.warn(f"graphweld: a graph runs eagerly, because {reason}", stacklevel=2)


def forget_warnings() -> None:
    _reported.clear()


def _cause(error: BaseException) -> str:
    """The exporter wraps what went wrong in pages of advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"
