"""`.smtkn`: a rank file under smoltoken's name."""

from collections.abc import Sequence
from pathlib import Path

from toktui.engine.formats import ranks
from toktui.engine.formats.base import Format, Verification, needs_bytes
from toktui.engine.formats.checks import compare_ids, installed_version, not_installed
from toktui.engine.vocabulary import Vocabulary


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    if not installed_version("smoltoken"):
        return not_installed("smoltoken", "pip install smoltoken")
    from smoltoken import BytePairTokenizer

    loaded = BytePairTokenizer.load(str(files[0]), pattern=vocabulary.pattern, special_tokens=set())
    return compare_ids("smoltoken", loaded.encode_ordinary, vocabulary, texts)


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
from smoltoken import BytePairTokenizer
tokenizer = BytePairTokenizer.load(
    {str(path)!r},
    pattern={vocabulary.pattern!r},
    special_tokens=set(),  # smoltoken would number them in a random order
)"""


FORMAT = Format(
    name="smoltoken",
    readers="smoltoken, in Python and Rust: ranks only",
    default_name="tokenizer.smtkn",
    write=lambda vocabulary: [ranks.dumps(vocabulary)],
    verify=_verify,
    usage=_usage,
    obstacle=needs_bytes,
    caveat=ranks.caveat,
)
