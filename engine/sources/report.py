"""How much of a corpus was read, and the warnings about its files."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from toktui.engine.base.context import Context
from toktui.engine.base.units import listed, plural
from toktui.engine.recipe.reading import DEFAULT_COLUMN, ReadOptions

Topic = Literal[
    "repaired", "nulls", "malformed", "swallowed", "changed",  # what is wrong with a file
    "binary", "unread", "hidden", "own", "empty", "lfs", "unread_keys",  # what was left out
    "not_rows", "unread_in_rows",
    "as_text", "other_column", "title", "unquoted", "wide",  # what was guessed
    "held_out",
]  # fmt: skip
SKIPPED_FILES: tuple[Topic, ...] = "binary", "hidden", "own", "lfs", "not_rows"


@dataclass(frozen=True, kw_only=True)
class ReadReport:
    """How much text was read, cropped, repaired and skipped. Two reports can be added with `+`."""

    text_bytes: int = 0
    documents: int = 0
    chars: int = 0
    estimated_bytes: int | None = None  # what `text_bytes` is expected to be at the end
    files: int = 0
    cropped_documents: int = 0
    cropped_chars: int = 0
    repaired: int = 0
    nulls: int = 0
    malformed: int = 0
    skipped_files: int = 0
    limited: bool = False  # a limit ended the reading

    def __add__(self, other: "ReadReport") -> "ReadReport":
        sums: dict[str, Any] = {
            name: (mine or 0) + (vars(other)[name] or 0) for name, mine in vars(self).items()
        }
        if any(part.text_bytes and part.estimated_bytes is None for part in (self, other)):
            sums["estimated_bytes"] = None
        return ReadReport(**sums | {"limited": self.limited or other.limited})


class Finding(NamedTuple):
    """Something to tell the user about a file. It happened `times` times there."""

    topic: Topic
    file: str
    times: int = 1
    detail: str = ""
    position: int = 0  # of two details, the one from earlier in the file is kept
    fraction: float = 0.0  # of the corpus's stored bytes, for "unread"


@dataclass
class Findings:
    """Gathers findings, so that the user gets one notice for each topic rather than each file."""

    _by_topic: dict[Topic, dict[str, Finding]] = field(default_factory=dict)
    _totals: dict[Topic, int] = field(default_factory=dict)

    @classmethod
    def of(cls, findings: Iterable[Finding]) -> Self:
        gathered = cls()
        for finding in findings:
            gathered.add(finding)
        return gathered

    def add(self, finding: Finding) -> None:
        self._totals[finding.topic] = self.total(finding.topic) + finding.times
        files = self._by_topic.setdefault(finding.topic, {})
        if known := files.get(finding.file):
            first = known if known.position <= finding.position else finding
            finding = first._replace(
                times=known.times + finding.times, fraction=known.fraction + finding.fraction
            )
        files[finding.file] = finding

    def all(self) -> list[Finding]:
        return [finding for files in self._by_topic.values() for finding in files.values()]

    def total(self, topic: Topic) -> int:
        return self._totals.get(topic, 0)

    def tell(self, context: Context, options: ReadOptions) -> None:
        for topic, files in sorted(self._by_topic.items()):
            if self._deserves_notice(topic):
                is_unread = topic in ("unread_keys", "unread_in_rows")
                was_chosen = is_unread and options.text_column != (DEFAULT_COLUMN,)
                say = context.note if topic == "hidden" or was_chosen else context.warn
                say(_wording(topic, self.total(topic), _places(files), options))

    def _deserves_notice(self, topic: Topic) -> bool:
        """Whether to tell the user about a topic.

        Skipped bytes are told only if they are over half the corpus, and --holdout only if it held
        out no document.
        """
        if topic == "unread":
            return sum(each.fraction for each in self._by_topic[topic].values()) > 0.5
        return topic != "held_out" or not self.total(topic)


def _places(files: dict[str, Finding]) -> str:
    details = {name: f" ({one.detail})" if one.detail else "" for name, one in files.items()}
    return listed([name + details[name] for name in sorted(details)])


def _wording(topic: Topic, total: int, places: str, options: ReadOptions) -> str:
    match topic:
        case "repaired":
            what = plural(total, f"invalid {options.encoding or 'UTF-8'} sequence")
            is_dropped = options.on_error == "skip"
            done = f"Dropped {what}" if is_dropped else f"Replaced {what} with U+FFFD"
            if options.encoding:
                return f"{done} in {places}. Check that --encoding is right for all the sources."
            return (
                f"{done} in {places}. If the text is in another encoding, name it with --encoding."
            )
        case "nulls":
            return f"Skipped {plural(total, 'row')} with null or missing text in {places}."
        case "malformed":
            return f"Skipped {plural(total, 'malformed line')} in {places}."
        case "binary":
            return f"Skipped {plural(total, 'binary file')}: {places}."
        case "not_rows":
            return f"Skipped {plural(total, 'file')} with no rows of conversations: {places}."
        case "empty":
            return f"Found {plural(total, 'empty file')}: {places}."
        case "as_text":
            what = plural(total, "JSON or CSV file")
            return f"Read {what} with no text column as plain text: {places}."
        case "other_column":
            cause = f"Found no column 'text', so read the likeliest one in {places}."
            return f"{cause} Name it, or another, with --text-column."
        case "unread_keys" | "unread_in_rows":
            cause = f"Left out the text under other keys, by its share of the first rows: {places}."
            if topic == "unread_in_rows":
                return f"{cause} If the model should see it, move it into a message."
            return f"{cause} To read several keys, give --text-column for each."
        case "lfs":
            cause = f"Skipped {plural(total, 'Git LFS pointer')}: {places}."
            return f"{cause} If text is missing, run `git lfs pull`."
        case "swallowed":
            cause = (
                f"Read what look like whole rows as {plural(total, 'quoted field')} in {places}."
            )
            return f"{cause} If quotes are ordinary characters there, pass --no-quotes."
        case "unquoted":
            cause = f"Read quotes as ordinary characters in {places}, as they do not pair up."
            return f"{cause} Pass --no-quotes if that is right."
        case "title":
            return f"Passed over a title or notes above the header in {places}."
        case "wide":
            return f"Guessed the encoding of {places}. Name it, or another, with --encoding."
        case "changed":
            cause = (
                f"The text changed while it was read, so some may be missing or stale: {places}."
            )
            return f"{cause} Run this again when it is written."
        case "unread":
            cause = f"More bytes were skipped than read, in {places}."
            return f"{cause} Name an archive to have it read, and unpack or convert other files."
        case "hidden":
            return f"Skipped {plural(total, 'hidden or special path')}: {places}."
        case "held_out":
            cause = f"--holdout took no document from {places}, which has too few."
            return f"{cause} Raise it, or pass --validation."
        case "own":
            return own_files_left_out(total, places)


def own_files_left_out(count: int, names: str) -> str:
    return f"Left out {plural(count, 'file')} that toktui wrote: {names}. Name one to have it read."
