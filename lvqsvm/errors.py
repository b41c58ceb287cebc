"""The error that stands for a user's mistake."""


class InputError(ValueError):
    """Input that cannot be used. The message is one sentence that names the cause and the mend."""
