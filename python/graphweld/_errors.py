"""The exceptions, which the extension module raises too."""


class Error(Exception):
    """A bad model, option or array. The message says what was expected and what was found."""

    __module__ = "graphweld"


class InternalError(Error):
    """A fault in graphweld."""

    __module__ = "graphweld"
