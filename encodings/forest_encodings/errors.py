"""The one error that users are meant to see."""


class InputError(ValueError):
    """Bad or unsupported input. The message is one line: what, where, and the remedy."""
