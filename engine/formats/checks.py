"""Comparing another library's ids with ours."""

from collections.abc import Callable, Sequence

from toktui.engine.formats.base import MismatchError, Verification
from toktui.engine.tokenizer.vocabulary import Vocabulary

AWKWARD_TEXTS = (
    "Hello, world! It's a test; they'LL see we'Ve DON'T.",
    "1 12 123 1234 12345 1234567890 3.14159 1,000,000 x²½ ٣٤٥٦ Ⅻ",
    "of the 12 cats,  2 of the   3rd\t4 were\n5",
    "  two  spaces   three\t\ttabs \n \n\n  indented\r\nCRLF\rCR\n",
    "ends in blank lines\n\n  ",
    "ends in a space ",
    "no\u00a0break\u2003em\u3000wide\u2028line\u0085next\u200bzero\ufeffmark",
    "\x00\x01\x1b[31m\x1c\x1f\x7f",
    "def f(x):\n    return {'a': x[1:]} // 2  # snake_case camelCase HTTPServer/\n\n\n",
    "naïve cafe\u0301 Straße İstanbul ǅ 'ſ 'K ﬁ",
    "हिन्दी भाषा বাংলা தமிழ் ภาษาไทย",
    "你好，世界。こんにちは 안녕하세요",
    "Привет, мир! Γειά σου مرحبا שָׁלוֹם",
    "😀 👩\u200d👩\u200d👧 🇰🇷 ❤\ufe0f 𝔘𝔫𝔦 \ufffd",
    "Ġ Ċ ▁ </w> ## <0x41>",
    "a" * 301 + " " * 300 + "x" + "-" * 99 + "\n" * 40 + "ab" * 50,
    "",
)
"""Model-written texts on which tokenizer libraries have been seen to disagree."""


def installed_version(package: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def compare_ids(
    package: str, encode: Callable[[str], list[int]], vocabulary: Vocabulary, texts: Sequence[str]
) -> Verification:
    """Raise `MismatchError` unless `encode`, from `package`, gives our ids for every text."""
    library = f"{package} {installed_version(package)}"
    if not texts:
        return Verification(False, f"{library} loads it, but there was no text to compare ids on.")
    tokens = 0
    for text in texts:
        ours, theirs = vocabulary.encoder.encode(text), list(encode(text))
        if ours != theirs:
            raise MismatchError(f"{library} {first_difference(ours, theirs, vocabulary)}")
        tokens += len(ours)
    return Verification(
        True, f"{library} gives the same ids on {len(texts):,} texts ({tokens:,} tokens)."
    )


def not_installed(package: str, remedy: str) -> Verification:
    return Verification(False, f"{package} is not installed ({remedy}).")


def first_difference(ours: list[int], theirs: list[int], vocabulary: Vocabulary) -> str:
    pairs = enumerate(zip(ours, theirs, strict=False))
    start = next((index for index, (a, b) in pairs if a != b), min(len(ours), len(theirs)))
    window = slice(start, start + 4)
    text = vocabulary.encoder.decode(ours[window]).decode(errors="replace")
    return f"gives {theirs[window]} where toktui gives {ours[window]}, at {text[:60]!r}"
