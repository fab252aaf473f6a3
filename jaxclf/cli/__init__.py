"""The command `jaxclf`. Results go to standard output, and all else to standard error."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from jaxclf.cli import compare


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    parser = argparse.ArgumentParser(prog="jaxclf", description="Classical pattern recognition.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    compare.describe(commands)
    options = parser.parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell(message)
            options.run(options)
    except OSError as error:
        _tell(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except (ValueError, TypeError) as error:
        _tell(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _tell(message: object) -> None:
    print(f"jaxclf: {message}", file=sys.stderr)
