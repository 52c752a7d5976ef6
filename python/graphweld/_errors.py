"""The exceptions, which the extension module raises too."""


class Error(Exception):
    """A bad model, option or array. The message says what was expected and what was found."""

    __module__ = "graphweld"


class InternalError(Error):
    """A fault in graphweld."""

    __module__ = "graphweld"


class ValuesNeededError(Error):
    """An axis, or something else that must be constant, follows from inputs of the model.

    Attributes:
        inputs: The names to give to `compile` in `values`.
    """

    __module__ = "graphweld"

    def __init__(self, message: str, inputs: list[str] | None = None) -> None:
        super().__init__(message)
        self.inputs = inputs or []


class BrokenAssumptionError(Error):
    """The feeds break an assumption about sizes, and there is no source to compile again.

    Attributes:
        cause: What is wrong with the feeds if the assumption isn't to blame.
        assumption: Names the assumption, if the run knows which it was.
        found: What the run found in its place. Otherwise it identifies the check that failed.
    """

    __module__ = "graphweld"

    def __init__(self, message: str, cause: str = "", assumption: str = "", found: int = 0) -> None:
        super().__init__(message)
        self.cause, self.assumption, self.found = cause, assumption, found
