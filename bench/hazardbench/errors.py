"""The one exception that means "the user can mend this"."""


class UserError(ValueError):
    """A mistake in a user's file or options. Commands print its message and exit 2, with no traceback."""


def one_line(error: BaseException) -> str:
    """An exception as a failure's message. Ours need no class name before them."""
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
