"""The errors a user can cause and mend."""


class StridulaError(Exception):
    """One line that names the file or stream, the cause and the remedy."""


class InputError(StridulaError, ValueError):
    """One recording, table or message cannot be used; others may still be."""


class StridulaWarning(UserWarning):
    """Part of the input was left out or mended; the results hold for the rest."""
