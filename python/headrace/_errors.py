"""The exceptions, which the native module raises too."""


class Error(RuntimeError):
    """A run cannot start, or has failed."""

    __module__ = "headrace"


class InputError(Error, ValueError):
    """A setting, a record or a file is at fault."""

    __module__ = "headrace"

    node = ""
    """The node or connection that the message is about, if there is one."""
    setting = ""
    """The first setting that it names, if there is one."""
