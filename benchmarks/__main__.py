"""Race toktui against the published trainers and encoders, and print tables in Markdown.

Each tool runs as a whole process, in turn, on the cores that this process may use (choose them
with taskset). Peers are installed on first use. Exits with 1 if a run fails, or if merges or ids
differ where they must not. Linux and macOS only.
"""

import argparse
import compileall
import platform
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

import toktui
from benchmarks.cases import Cases
from benchmarks.corpora import Corpus
from benchmarks.peers import PACKAGES
from benchmarks.race import Referee
from toktui.engine.sources import usable_threads
from toktui.rustbpe import _core

ON_A_CORPUS = (
    "train",
    "encode",
    "models",
    "python",
    "like",
    "splits",
    "superwords",
    "audit",
    "small",
    "jsonl",
    "chat",
    "scaling",
    "growth",
)
CASES = (*ON_A_CORPUS, "word", "start")


def names(choices: Sequence[str], text: str) -> list[str]:
    chosen = [] if text == "none" else text.split(",")
    if unknown := [name for name in chosen if name not in choices]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(choices)}")
    return chosen


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="cases:\n" + "\n".join(f"  {c:12}{getattr(Cases, c).__doc__}" for c in CASES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("corpora", nargs="*", default=["sample"], metavar="SOURCE", help="each is one corpus")
    add("--cases", type=partial(names, CASES), default=CASES, help="as train,encode (all)")
    add("--peers", type=partial(names, PACKAGES), default=PACKAGES, help="as rustbpe,ffbpe or none")
    add(
        "--model",
        action="append",
        default=[],
        metavar="TOKENIZER",
        help="an open model to race on",
    )
    add("--repeat", type=positive, default=3, help="runs to take the median of (3)")
    add("--patience", type=float, default=60, help="seconds above which one run will do (60)")
    add("--timeout", type=float, default=1200, help="seconds after which a run is stopped (1200)")
    add("--vocab-size", type=positive, default=65_536, help="with nine special tokens (65536)")
    add("--word-mb", type=positive, default=45, help="the size of the huge word (45)")
    add("--conversations", type=positive, default=100_000, help="for the case chat (100000)")
    add("--work", type=Path, default=user_cache_path("toktui-benchmarks"), help="for what is kept")
    return parser.parse_args()


def processor() -> str:
    info = Path("/proc/cpuinfo")
    match = info.exists() and re.search(r"model name\s*: (.+)", info.read_text(encoding="utf-8"))
    return match[1] if match else platform.machine()


def main() -> None:
    options = parse_arguments()
    threads = usable_threads()
    package = Path(toktui.__file__).parent
    for folder in (package, *filter(Path.is_symlink, package.iterdir())):
        compileall.compile_dir(folder, quiet=1)  # as an installer would have
    print(
        f"toktui {_core.__version__}, Python {platform.python_version()}, {platform.system()}, "
        f"{processor()}, {threads} cores, {options.vocab_size:,} tokens. Stages are in seconds."
    )
    referee = Referee(options.repeat, options.patience, options.timeout)
    options.work.mkdir(parents=True, exist_ok=True)
    for case in options.cases:
        corpora = [[Corpus(source, options.work)] for source in options.corpora]
        for arguments in {"word": [[options.word_mb * 10**6]], "start": [[]]}.get(case, corpora):
            with TemporaryDirectory(dir=options.work) as scratch:
                settings = (
                    options.peers,
                    options.vocab_size,
                    threads,
                    options.model,
                    options.conversations,
                )
                getattr(Cases(referee, options.work, Path(scratch), *settings), case)(*arguments)
    if referee.faults:
        sys.exit("\n".join(referee.faults))


if __name__ == "__main__":
    main()
