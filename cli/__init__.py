"""The Typer commands and their Rich output. Internal."""

import sys
from typing import NoReturn


def main() -> NoReturn:
    """The `toktui` program."""
    try:
        from toktui.cli.app import run_program

        status = run_program(sys.argv[1:])
    except KeyboardInterrupt:  # it came during start-up, so there is nothing to clean up
        status = 130
    sys.exit(status)
