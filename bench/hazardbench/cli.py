"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import atexit
import gc
import io
import sys
from importlib import import_module

import typer

from hazardbench.errors import UserError

COMMANDS = ("run", "report", "check", "fit", "predict", "list", "init", "probe", "simulate", "replay")
_NEW_OBJECTS = 100_000
"""Between two searches for garbage."""

app = typer.Typer(
    help="Compare variable selection methods for survival data, and analyse cohorts with them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name in COMMANDS:
    app.command(_name)(import_module(f"hazardbench.commands.{_name}").command)


def main(args: list[str] | None = None) -> None:
    """Run a command. What the user can mend, a full disk included, ends in one message and exit status 2."""
    # The libraries' million objects live to the end. Looking for garbage among them costs a tenth of a short command.
    gc.set_threshold(_NEW_OBJECTS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A Windows pipe has no Greek letters.
    try:
        app(args, prog_name="hazardbench")
    except (ValueError, OSError) as error:
        from sparsehazard import InputError

        if not isinstance(error, UserError | InputError | OSError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
