"""Finds the command to run, and turns whatever ends it into an exit status."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from toktui.cli.terminal import is_terminal, paint, prepare_streams, say, tell
from toktui.engine.base.errors import Cancelled, ToktuiError, UsageError, explain_os_error

FAILED, BAD_USAGE, INTERRUPTED = 1, 2, 130

# Only the module of the command being run is imported, so the summaries live here.
COMMANDS = {
    "train": "Train a tokenizer",
    "tune": "Measure how much data and which vocabulary size you need",
    "prune": "Cut a tokenizer down to what your text needs",
    "compare": "Rank tokenizers on the same text, and say why the best is best",
    "eval": "Measure a tokenizer in detail, against GPT-2 and GPT-4",
    "audit": "Find a vocabulary's junk tokens, and where they come from",
    "inspect": "Show a tokenizer, or how it cuts a text",
    "export": "Write a tokenizer in another format, and verify it",
    "encode": "Turn a corpus into token ids, as .npy or .bin",
    "decode": "Turn token ids back into text",
    "count": "Save word counts, to train from them later",
    "download": "Fetch a dataset",
    "runs": "List the tokenizers trained so far",
}

_EXAMPLES = {
    "toktui": "Open the app",
    "toktui train --headless": "Train on the built-in sample",
    "toktui train corpus/ -v 32768": "Train on your own text",
    "toktui COMMAND --help": "Show a command's options",
}


def run_program(arguments: Sequence[str]) -> int:
    """Run as the whole process, which lets us take charge of its streams and signals."""
    prepare_streams()
    # At the default threshold, imports and loading a tokenizer start hundreds of collections.
    gc.set_threshold(100_000)
    # pyarrow imports numpy, whose idle threads would spin on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # cleans up like Ctrl-C
    status = run(arguments)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        # Otherwise Python would try the write again at exit, and print a traceback.
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    # Without this, Python's exit visits every token, which is slow for a short command.
    gc.freeze()
    return status


def run(arguments: Sequence[str]) -> int:
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
    except (KeyboardInterrupt, Cancelled) as stop:
        tell("note", str(stop) or "Cancelled.")
        return INTERRUPTED
    except BrokenPipeError:  # as in `toktui decode ... | head`: nobody is listening
        return FAILED
    except ToktuiError as error:
        tell("error", error.cause, error.remedy)
        return BAD_USAGE if isinstance(error, UsageError) else FAILED
    except Exception as error:
        if os.environ.get("TOKTUI_DEBUG"):
            raise
        explained = _explain(error)
        tell("error", explained.cause, explained.remedy)
        return FAILED
    return status


def _dispatch(arguments: Sequence[str]) -> int:
    match arguments:
        case []:
            _open_app()
        case [name, *rest] if name in COMMANDS:
            return _run_command(name, rest)
        case ["help" | "--help" | "-h", name] if name in COMMANDS:
            return _run_command(name, ["--help"])
        case ["help" | "--help" | "-h", *_]:
            _show_help()
        case ["--version" | "-V", *_]:
            from toktui.rustbpe import _core

            say(f"toktui {_core.__version__}")
        case _:
            raise _unknown(arguments[0])
    return 0


def _run_command(name: str, arguments: Sequence[str]) -> int:
    from toktui.cli.parsing import invoke

    return invoke(getattr(import_module(f"toktui.cli.commands.{name}"), name), arguments)


def _open_app() -> None:
    if not (is_terminal(sys.stdin) and is_terminal(sys.stdout)):
        raise UsageError(
            "The app needs a terminal, and this is not one.",
            "Use a command, such as `toktui train --headless`. `toktui --help` lists them.",
        )
    from toktui.tui import launch

    launch()


def _show_help() -> None:
    say(f"{paint('Usage:', 'bold')} toktui [--version] [COMMAND] ...\n")
    say("  Train, measure and export BPE tokenizers.")
    for heading, rows in (("Commands:", COMMANDS), ("Examples:", _EXAMPLES)):
        say(f"\n{paint(heading, 'bold')}")
        width = max(map(len, rows))
        for term, meaning in rows.items():
            say(f"  {paint(term.ljust(width), 'cyan')}  {meaning}")


def _unknown(word: str) -> UsageError:
    from difflib import get_close_matches

    if word.startswith("-"):
        remedy = "Options follow a command, as in `toktui train --headless`."
        return UsageError(f"No such option: {word}.", remedy)
    guess = "".join(f"Did you mean `{name}`? " for name in get_close_matches(word, COMMANDS, 1))
    return UsageError(f"No such command: {word}.", f"{guess}`toktui --help` lists them all.")


def _explain(error: Exception) -> ToktuiError:
    """Say something useful about an error that no command expected."""
    if isinstance(error, OSError) and error.filename:
        return explain_os_error(error, "use", str(error.filename))
    if isinstance(error, OSError) and error.strerror:
        return ToktuiError(f"{error.strerror}.")
    if isinstance(error, MemoryError):
        return ToktuiError("Out of memory.")
    return ToktuiError(
        f"Unexpected {type(error).__name__}: {error}",
        "This is a bug in toktui. Set TOKTUI_DEBUG=1 to see the traceback.",
    )
