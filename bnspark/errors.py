"""The errors that users can act on."""


class Error(Exception):
    """Messages are written with options as flags. The public functions respell them as keywords."""

    as_flags: str | None = None  # the message from before that


class InputError(Error, ValueError):
    """Bad input. The message says what is wrong, where, and what to do next."""


class NoCasesError(InputError):
    pass


class UnknownValueError(InputError):
    """A value that fits no state."""


class UnreadableError(InputError):
    """A file that the reader chosen cannot decode."""


class UnexpectedValueError(InputError):
    """A value that a scan was not told to expect, so that it must be done in the general way."""


class RefusedError(Error, RuntimeError):
    """A safety check has refused the new model, and the earlier one stays."""


class RunError(Error, RuntimeError):
    """The run failed for a reason other than its input, and may succeed if it is tried again."""
