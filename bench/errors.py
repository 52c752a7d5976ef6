"""The failure that a benchmark command reports as one message, and how commands exit."""

import sys
from collections.abc import Callable
from typing import NoReturn


class BenchError(Exception):
    """A failure whose message is enough for the user to act on."""


def exit_with(command: Callable[[], bool]) -> NoReturn:
    """Exits with 0 if the command's checks pass, 1 if one fails, and 2 if it can't run."""
    try:
        sys.exit(0 if command() else 1)
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
