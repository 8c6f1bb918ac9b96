"""The one error that commands print without a traceback."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the way out."""
