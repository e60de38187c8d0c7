"""One-line errors and warnings."""

import re
import sys
from contextvars import ContextVar
from pathlib import Path

import click

INTERRUPTED = 130
EXPECTED = (ValueError, TypeError, OSError, ImportError, MemoryError)
"""What bad input, a full disk or a missing extra raises."""

current_source: ContextVar[Path | None] = ContextVar("current_source", default=None)


def say(line: str) -> None:
    """Write a line to standard error, above the progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(line), file=sys.stderr)


def printable(text: str) -> str:
    """Spell out the control characters and undecodable bytes that a file's name may hold."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def describe(error: BaseException, source: Path | None = None) -> str:
    """Put an error in one line that names its file once, and options as they are typed."""
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, MemoryError):
        text = "out of memory; fewer --jobs hold fewer images at a time"
    elif isinstance(error, EXPECTED):
        text = str(error)
    else:
        text = f"unexpected {type(error).__name__}: {error}"
    text = text.removeprefix(f"{source}: ")
    text, flags = " ".join(text.split()), _flags()
    text = re.sub(r"`(\w+)`", lambda argument: flags.get(argument[1], argument[0]), text)
    return text if source is None else f"{source}: {text}"


def _flags() -> dict[str, str]:
    """Map the library's argument names to the running subcommand's options."""
    context = click.get_current_context(silent=True)
    if context is None:
        return {}
    command: click.Command | None = context.command
    if isinstance(command, click.Group):
        command = command.get_command(context, context.invoked_subcommand or "")
    flags = {str(option.name): option.opts[-1] for option in command.params} if command else {}
    return flags | {"n_jobs": "--jobs"}


def show_warning(message: Warning | str, *where: object, **ignored: object) -> None:
    """Stand in for `warnings.showwarning`: name the image, not our source line."""
    say(f"Warning: {describe(ValueError(message), current_source.get())}")
