"""The command line: a thin shell over the library, with one module per command."""

import gc
import sys
from importlib import import_module
from typing import NoReturn

import click

from forest_encodings.errors import InputError
from verifier.cli.output import ExitCode
from verifier.support.text import printable

_COMMANDS = ("demo", "verify", "convert", "search", "bounds", "distill", "check")


class _LazyGroup(click.Group):
    """Command NAME is `command` in the module of that name, imported when it is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"verifier.cli.{cmd_name}").command if cmd_name in _COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="forest-verifier")
def commands() -> None:
    """Proofs about tree ensembles.

    Exit codes: 0 proved or done, 1 different, 2 bad input, 3 not decided, 4 internal error.
    """


def run(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit code. No failure ends in a traceback."""
    try:
        return int(commands.main(arguments, prog_name="verifier", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return ExitCode.BAD_INPUT
    except click.ClickException as error:
        return _fail(f"error: {error.format_message()}", ExitCode.BAD_INPUT)
    except InputError as error:
        return _fail(f"error: {error}", ExitCode.BAD_INPUT)
    except click.Abort:
        return _fail("interrupted", ExitCode.UNDECIDED)
    except Exception as error:  # Python's own exit code for a crash is 1, which means "different"
        return _fail(f"internal error: {type(error).__name__}: {error}", ExitCode.INTERNAL_ERROR)


def main() -> NoReturn:
    # Imports and formulas make millions of objects and few cycles; looking for those costs a
    # fifth of a short run, and as much again at exit.
    gc.set_threshold(1_000_000)
    code = run()
    gc.freeze()
    sys.exit(code)


def _fail(message: str, code: ExitCode) -> int:
    click.echo(printable(message), err=True)
    return code
