"""The one exception that means "the user can mend this"."""


class UserError(ValueError):
    """A mistake in a user's file or options. Commands print its message and exit 2, with no traceback."""
