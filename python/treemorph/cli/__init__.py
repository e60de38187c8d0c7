"""The ``treemorph`` command.

Each public module of this package is a subcommand, and exposes it as ``command``. They import
nothing heavy, not even NumPy, until they run, so that ``--help`` answers at once.
"""

import gc
import importlib
import logging
import os
import pkgutil
import signal
import sys
import warnings
from typing import Any

import click

from . import _messages


class _Subcommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(__path__)
        return sorted(module.name for module in modules if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f".{cmd_name}", __name__).command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly when the reader of a pipe has seen enough.
        except _messages.EXPECTED as error:
            raise click.ClickException(_messages.describe(error)) from error
        except KeyboardInterrupt:
            ctx.exit(_messages.INTERRUPTED)


@click.group(cls=_Subcommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="treemorph")
def treemorph() -> None:
    """Connected image processing on morphological trees."""


def main() -> None:
    """Run the command as a process of its own."""
    # A scheduler's time limit is handled like Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.showwarning = _messages.show_warning
    warnings.simplefilter("always", UserWarning)  # For each image, not just the first.
    warnings.filterwarnings("ignore", module="astropy")  # On the cards that it has mended.
    # What the decoders log about a bad file, they also raise.
    for library in ("tifffile", "imagecodecs"):
        logging.getLogger(library).addHandler(logging.NullHandler())
    try:
        treemorph(prog_name="treemorph")
    except SystemExit as stop:
        if stop.code == _messages.INTERRUPTED:
            # Workers may be deep in native code, where the interpreter can't shut them down.
            sys.stdout.flush()
            os._exit(_messages.INTERRUPTED)
        gc.freeze()  # Spares the exit a slow search for cycles in every library that was loaded.
        raise
