"""The command `jaxclf`. Results go to standard output, and all else to standard error."""

import argparse
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from jaxclf.cli import cache, compare, fit, predict
from jaxclf.cli.output import tell

_EXAMPLES = """examples:
  jaxclf compare cells.csv --label diagnosis
  jaxclf fit cells.csv --label diagnosis --model lda --output cells.model
  jaxclf predict cells.model new.csv --posteriors > answers.csv

Each command has its own --help."""


def _parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "jaxclf",
        description="Classical pattern recognition.",
        epilog=_EXAMPLES,
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=f"jaxclf {version('jaxclf')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in {"compare": compare, "fit": fit, "predict": predict}.items():
        summary = (module.__doc__ or "").partition(": ")[2]
        own = commands.add_parser(
            name,
            help=summary.rstrip("."),
            description=summary.capitalize(),
            epilog=module.EXAMPLES,
            formatter_class=layout,
        )
        own.set_defaults(run=module.run)
        module.describe(own)
        own.add_argument("--no-cache", action="store_true", help="keep no compiled programs")
    return parser


def _warn(message: Warning | str, *_: object, **__: object) -> None:
    if not cache.mended(str(message)):
        tell(message)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status. Without arguments, it is the whole process."""
    options = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _warn
            if arguments is None:
                gc.set_threshold(100_000)  # tracing makes many objects, and next to no garbage
                for stream in sys.stdout, sys.stderr:
                    encoding = None if stream.isatty() else "utf-8"
                    stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
            if arguments is None and not options.no_cache:
                cache.keep_compiled_programs()
            options.run(options)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        tell(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except (ValueError, TypeError, ModuleNotFoundError) as error:
        tell(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        if arguments is None:  # without waiting for the fits that are still running
            os._exit(130)
        return 130
    return 0
