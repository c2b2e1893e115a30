"""The Rust core as the engine sees it. Only `Tokenizer` is public.

Reading, counting, training and encoding release the GIL, and many threads may call them at once.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, Self, TypeAlias, final

_OnError: TypeAlias = Literal["replace", "skip", "fail"]
_Step: TypeAlias = tuple[str, str, str, bool]
_Buffer: TypeAlias = Any  # a pyarrow.Buffer

__version__: str

MAX_VOCAB_SIZE: int
"""Every id is below this."""

PATTERNS: dict[str, str]
"""Name to regex, for each pattern that has a hand-written splitter."""

def default_threads() -> int:
    """What 0 threads stands for: the cores that the affinity mask and a cgroup's quota allow."""

def digits_pattern(name: str, digits: str) -> str | None:
    """A named pattern's regex with digits in groups of 1, 2, 3 or 3r; None if it has no groups."""

def phrase_pattern(pattern: str) -> str | None:
    """The regex like `pattern` whose pieces span several words; None for a user's own regex."""

def joining_marks(regex: str) -> str:
    """The regex with combining marks taken for letters. It splits text without marks as before."""

def training_memory(words: int, word_bytes: int, merges: int) -> int:
    """Estimate the bytes that `Trainer.train` holds at its peak, apart from the counters."""

def table_memory(words: int) -> int:
    """The bytes of a counter's slots for so many words. It doubles in steps."""

class Stopped(Exception):
    """The stop flag was set."""

class TextError(ValueError):
    """Text that cannot be read, split or encoded. `str()` gives the cause."""

    kind: Literal["utf8", "json", "unmatched", "regex", "unknown"]
    document: int
    """Index in the batch of the document at fault."""
    offset: int
    """Bytes into that document; from `Batch.from_text` and `from_json*`, bytes into `data`."""

@final
class Stop:
    """A flag that ends long calls with `Stopped`."""

    def set(self) -> None: ...
    def is_set(self) -> bool: ...

@final
class Splitter:
    """Normalises text and cuts it into words. Raises ValueError for a bad regex or step.

    `pattern` is a regex, which must match all of the text, or a chain of splits as `tokenizers`
    has them. A step is (kind, regex, behavior, invert). The kind is "regex", "punctuation",
    "digits", or "bytes" for ByteLevel, after which a step sees each byte as GPT-2's character for
    it. The behavior is spelled as in a `tokenizer.json`. With no steps, a text is one word.
    """

    def __new__(cls, pattern: str | Sequence[_Step], normalize: str | None = None) -> Self: ...
    @property
    def pattern(self) -> str:
        """The regex. For a chain, the one regex that splits the same, or "" if none is known."""

    @property
    def normalization(self) -> Literal["nfc", "nfkc"] | None: ...
    @property
    def hand_written(self) -> bool: ...
    def normalize(self, text: str) -> str: ...
    def split(self, text: str) -> list[str]:
        """The normalised words. A character that is cut apart stays with its first byte."""

    def safe_cut(self, data: bytes) -> int | None:
        """The first offset where a document may be cut without changing its words.

        `data` is any window of a file, valid UTF-8 or not. A user's own regex has no safe cut.
        """

@final
class Batch:
    """Documents of valid UTF-8, held in Rust. A batch never changes.

    Invalid bytes and lone surrogates become U+FFFD ("replace"), are dropped ("skip") or raise
    `TextError` ("fail").
    """

    @staticmethod
    def from_text(
        data: bytes,
        separator: bytes,
        on_error: _OnError,
        *,
        continues: bool = False,
        unfinished: bool = False,
        following: bytes = ...,
    ) -> Batch:
        """The documents between separators; an empty tail after the last is no document.

        `continues`: the first began in the batch before. `unfinished`: the last goes on in the
        next, which begins with `following`. Only `Seen` reads that.
        """

    @staticmethod
    def from_strings(texts: Sequence[str], on_error: _OnError = ...) -> Batch:
        """A batch of copies of `texts`. By default, lone surrogates become U+FFFD."""

    @staticmethod
    def from_arrow(
        buffers: Sequence[_Buffer | None], offset: int, length: int, large: bool, on_error: _OnError
    ) -> Batch:
        """A string or binary array, uncopied: its `buffers()`, `offset` and length."""

    @staticmethod
    def from_json_lines(data: bytes, paths: Sequence[Sequence[str]], on_error: _OnError) -> Batch:
        """Whole lines, each an object or a string. Only "skip" passes over a malformed line.

        A path is the keys that lead to a field, and each gives a document. If the only path has no
        keys, a document is a record's JSON as it stands.
        """

    @staticmethod
    def from_json(
        data: bytes, paths: Sequence[Sequence[str]], on_error: _OnError
    ) -> tuple[Batch, int]:
        """The whole records at the start of `data`, and the bytes that they took.

        Records are objects or strings, apart by commas or whitespace. It stops before a `]` or a
        cut-off record; the array's brackets are the caller's.
        """

    @staticmethod
    def from_csv(
        data: bytes,
        dialect: tuple[str, bool, bool],
        is_end_of_file: bool,
        is_numeric: Sequence[bool],
        columns: Sequence[int],
        on_error: _OnError,
    ) -> tuple[Batch, CsvProgress]:
        """The cells in `columns` of the whole rows at the start of `data`.

        `is_numeric` has an entry for each column of the header. A `TextError`'s document is a row.
        """

    @staticmethod
    def concat(batches: Sequence[Batch]) -> Batch: ...
    def __len__(self) -> int:
        """Documents, whole or in part."""

    @property
    def text_bytes(self) -> int: ...
    @property
    def chars(self) -> int: ...
    @property
    def separators(self) -> int: ...
    @property
    def continues(self) -> bool: ...
    @property
    def unfinished(self) -> bool: ...
    @property
    def repaired(self) -> int:
        """Invalid sequences that were replaced or dropped."""

    @property
    def first_repair(self) -> tuple[int, int] | None:
        """Where the first one was, as `TextError`'s document and offset."""

    @property
    def nulls(self) -> int:
        """Rows left out because their text is null or absent."""

    @property
    def malformed(self) -> int:
        """JSON lines or CSV rows left out under "skip"."""

    def origin_of(self, document: int) -> int:
        """A document's offset in plain text, its record's offset in JSON, or its table row."""

    DECIDING_BYTES: int
    def held_out(self, share: float) -> bytes:
        """1 for each document that is among that share, going by its first `DECIDING_BYTES`."""

    def texts(self, limit: int | None = None) -> list[str]: ...
    def select(self, documents: Sequence[int]) -> Batch:
        """A batch of these documents, sharing this one's memory."""

    def split_at(self, max_bytes: int, splitter: Splitter) -> tuple[Batch, Batch]:
        """At most `max_bytes`, ending at a word boundary, and the rest."""

    def alphabet(self) -> str:
        """The distinct characters, ascending."""

@final
class CsvProgress:
    """How far `Batch.from_csv` got, and what it noticed."""

    used_bytes: int
    lines: int
    rows: int
    swallowing: list[int]
    """The rows with a quoted cell that, without its quotes, would be whole rows."""
    fault: tuple[bool, int] | None
    """The malformed row that it stopped at: whether a quote is bad, and how many cells it has."""

def csv_rows(
    data: bytes, dialect: tuple[str, bool, bool], is_end_of_file: bool, most: int
) -> list[tuple[list[str], int, int, bool]]:
    """The first rows that are not blank: cells, start, end, and whether a quote is bad.

    A dialect is the delimiter, whether quotes enclose cells, and whether spaces pad them.
    """

@final
class Budget:
    """Applies the limits to batches, which must come in reading order. 0 means no limit."""

    def __new__(
        cls,
        splitter: Splitter,
        *,
        max_chars: int = 0,
        doc_cap: int = 0,
        max_docs: int = 0,
        max_bytes: int = 0,
    ) -> Self: ...
    def admit(self, batch: Batch) -> Batch:
        """The part of `batch` that the limits let in. Document indices stay as they were."""

    @property
    def exhausted(self) -> bool: ...
    @property
    def documents(self) -> int: ...
    @property
    def chars(self) -> int: ...
    @property
    def text_bytes(self) -> int: ...
    @property
    def cropped_documents(self) -> int: ...
    @property
    def cropped_chars(self) -> int: ...

@final
class Seen:
    """Hashes of the documents that were read and of excerpts of them, in at most 48 MiB."""

    def __new__(cls) -> Self: ...
    @staticmethod
    def from_bytes(stored: bytes) -> Seen:
        """Read what `to_bytes` wrote. Raises ValueError for anything else."""

    def to_bytes(self) -> bytes: ...
    def sort(self) -> None:
        """Make `to_bytes` independent of the order in which batches were counted."""

    def add(self, batch: Batch) -> None: ...
    def add_all(self, other: Seen) -> None: ...
    def find(self, batch: Batch) -> list[bool]:
        """For each document, whether much of it was read. Neighbours help to judge a short one."""

    def can_judge(self, batch: Batch) -> bool:
        """Whether there is enough text for `find` to recognise it inside other documents."""

    def error_rate(self) -> float:
        """About what share of new documents `find` takes for read ones by chance."""

@final
class LeadIn:
    """What a capped counter needs to know of the document that a batch continues."""

@final
class CounterSize:
    """How much a counter holds. The true totals lie between `x` and `x + pending_x`."""

    @property
    def words(self) -> int: ...
    @property
    def word_bytes(self) -> int: ...
    @property
    def pending_words(self) -> int: ...
    @property
    def pending_bytes(self) -> int: ...
    @property
    def words_seen(self) -> int:
        """The best lower bound on the distinct words, for progress."""

    @property
    def memory(self) -> int:
        """Bytes of RAM in its tables."""

@final
class Counter:
    """Word counts. The `threads` that call `add` share `cache_bytes` of private tables.

    With a `word_cap`, a word counts at most so often in each 65,536 bytes of a document.
    """

    def __new__(
        cls, splitter: Splitter, threads: int = 1, cache_bytes: int = ..., word_cap: int = 0
    ) -> Self: ...
    def next_lead_in(self, lead_in: LeadIn | None, batch: Batch) -> LeadIn:
        """The lead-in of the batch that follows `batch`, given that of `batch` itself."""

    def add(
        self, batch: Batch, stop: Stop, seen: Seen | None = None, lead_in: LeadIn | None = None
    ) -> tuple[int, int]:
        """Count a batch, and record its documents in `seen`.

        Returns the bytes of its longest word and that document's index.
        """

    def flush(self) -> None:
        """Pool the idle threads' tables. With no `add` under way, nothing stays pending."""

    def size(self) -> CounterSize:
        """How much the counter holds now. It is cheap, and never blocks."""

    def words(self) -> list[tuple[bytes, int]]:
        """Every word and its count, sorted."""

    def without(
        self, texts: Sequence[str], regexes: Sequence[str], stop: Stop
    ) -> tuple[Counter, int, int, int]:
        """A copy without the words that contain one of `texts`, or a match of one of `regexes`.

        Also returns the distinct words left out, the sum of their counts, and their bytes of text.
        Raises ValueError for a bad regex.
        """

    def text_bytes(self) -> int:
        """The sum of each word's length times its count."""

    def mark_share(self) -> float:
        """Combining marks, as a share of the letters and marks counted."""

    def letters(self) -> tuple[float, float, float, float]:
        """Count ASCII letters, other letters, combining marks, and the East Asian letters alone."""

    def usage(
        self, encoder: Encoder, chars: bool, stop: Stop
    ) -> tuple[list[int], dict[bytes, int]]:
        """How often the words use each id, and each byte (with `chars`, character) without one."""

    def to_records(self, partitions: int, stop: Stop) -> list[bytes]:
        """The counts as blocks of records; equal counts give equal bytes on every machine.

        A word's block is its 64-bit FNV-1a hash modulo `partitions`. A block is sorted, and a
        record is: bytes shared with the word before, bytes that follow, those bytes, the count.
        Numbers are LEB128.
        """

    def add_records(self, block: bytes, stop: Stop) -> None:
        """Add a block from `to_records`. Raises ValueError if it is damaged."""

@final
class Trainer:
    """One run of the merge loop, which other threads can watch."""

    def train(
        self,
        counts: Sequence[tuple[Counter, int]],
        merges: int,
        stop: Stop,
        *,
        min_frequency: int = 1,
        max_token_bytes: int = 0,
        base: Encoder | None = None,
        first_id: int = 256,
        threads: int = 0,
        release: bool = False,
        whole_characters: bool = False,
        min_occurrences: int = 1,
        ascii_tokens: bool = True,
    ) -> None:
        """Learn up to `merges` from counters, each multiplied by its whole-number weight.

        Words start as bytes, or as `base` encodes them: an alphabet of characters, or a tokenizer
        to extend. New ids run from `first_id`. `release` empties the counters to save memory.
        With `whole_characters`, a token is whole characters or the beginning of one character.
        Without `ascii_tokens`, no new token is all ASCII.
        `min_frequency` applies to a pair's weighted count, and `min_occurrences` to its real one.
        """

    @property
    def phase(self) -> Literal["waiting", "indexing", "merging", "done"]: ...
    @property
    def merges_done(self) -> int: ...
    @property
    def seconds(self) -> tuple[float, float]:
        """Time spent indexing and merging, once done."""

    def merges(self, start: int = 0) -> list[tuple[int, int, int]]:
        """Left id, right id and frequency of the merges so far, from the `start`th."""

def json_fields(json: bytes) -> dict[str, bytes] | None:
    """The JSON of each value of an object. None unless it is an object in strict JSON and UTF-8."""

class _Halves(Protocol):
    """The two halves of each merged token by its id, as a dict holds them."""

    def items(self) -> Iterable[tuple[int, tuple[int, int]]]: ...

@final
class TokenTable:
    """A tokenizer's ordinary tokens and merges. Encoders share it, and it never changes.

    The properties make their Python objects when they are first read, and keep them.

    The readers of files raise ValueError with the fault for a damaged file, NotImplementedError
    with the feature for one that toktui cannot reproduce, and OverflowError with an id that is
    too high. `SpelledTokens` does the same.
    """

    def __new__(
        cls,
        tokens: Sequence[bytes | None] = ...,
        halves: _Halves | None = None,
        listed: Sequence[tuple[int, int]] | None = None,
    ) -> Self: ...
    @staticmethod
    def from_ranks(file: bytes) -> TokenTable:
        """Read a rank file of tiktoken's."""

    @staticmethod
    def from_entries(tokens: bytes, listed: bytes | None) -> TokenTable:
        """Read the JSON of `tokens` and `listed_merges` in a `toktui.json`."""

    def to_entries(self) -> bytes:
        """The JSON of `tokens` for a `toktui.json`."""

    @property
    def tokens(self) -> tuple[bytes | None, ...]:
        """The token of each id, with None for a gap or an added token."""

    @property
    def halves(self) -> dict[int, tuple[int, int]]:
        """The two tokens that an id was merged from, where a training or a file recorded them."""

    @property
    def listed(self) -> tuple[tuple[int, int], ...] | None:
        """If given, only these pairs merge, and in this order. Otherwise ids are ranks."""

    @property
    def has_list(self) -> bool: ...
    def __len__(self) -> int: ...
    def get(self, id: int) -> bytes | None: ...
    def without_list(self) -> TokenTable: ...
    def with_merges(self, pairs: Sequence[tuple[int, int]], first_id: int) -> TokenTable:
        """A table with a new token for each pair of ids, numbered from `first_id`."""

    def missing_bytes(self) -> bytes:
        """The single bytes that are not tokens."""

    def packed(self) -> bytes:
        """Each id's token after its length in four little-endian bytes, for a digest."""

@final
class SpelledTokens:
    """The `vocab` and `merges` of a `tokenizer.json`, in which each token is written as text."""

    def __new__(cls, vocab: bytes, merges: bytes) -> Self:
        """Read the JSON of the two."""

    def __len__(self) -> int: ...
    def __contains__(self, text: str, /) -> bool: ...
    def get(self, text: str) -> int | None: ...
    def text(self, id: int) -> str | None: ...
    def is_merged(self, text: str) -> bool:
        """Whether a merge makes this token."""

    def ordinary(
        self,
        specials: Mapping[str, int],
        added: Mapping[str, int],
        metaspace: bool,
        byte_ids: Sequence[int | None],
    ) -> TokenTable:
        """The tokens as bytes and the list of merges, without the entries of added tokens.

        With `metaspace` the texts are in SentencePiece's spelling, and `byte_ids` stand in for
        bytes. Otherwise they are in GPT-2's.
        """

@final
class Encoder:
    """Text to ids as tiktoken or `tokenizers` gives them, and back.

    Text that spells a special token stays text, unless it is allowed. Of two names for one special
    id, the first is decoded.
    """

    def __new__(cls, model: object, stages: object, splitter: Splitter) -> Self:
        """`model` and `stages` are those of `engine/tokenizer/`, which documents their fields.

        Raises ValueError for a repeated token, or for a model and stages that do not fit together.
        """

    @property
    def splitter(self) -> Splitter:
        """The splitter to read and count with: it knows of added tokens and the prefix space."""

    def allow(self, specials: Sequence[str]) -> Encoder:
        """An encoder that finds these specials in text. It shares this one's tables and cache."""

    def encode(self, text: str) -> list[int]:
        """Encode a text. Lone surrogates become U+FFFD. Raises `TextError` if no token fits."""

    def encode_to_buffer(self, text: str) -> bytearray:
        """The ids as little-endian numbers of four bytes."""

    def encode_with_offsets(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """The ids, and the slice of `text` that each came from.

        Tokens that share a character each have all of it. A prefix space alone has an empty slice.
        """

    def encode_masked(
        self,
        texts: Sequence[tuple[str, Sequence[tuple[int, int]], str | None]],
        width: Literal[2, 4],
    ) -> list[tuple[bytes, bytes]]:
        """For each text, its little-endian ids of `width` bytes, and a byte of mask for each id.

        A text comes with its learned slices, ascending, and its escape: a character that stands
        inside added tokens' spellings so that they stay text, and that is not encoded itself.
        """

    def encode_batch(self, texts: Sequence[str], threads: int = 0) -> list[list[int]]: ...
    def encode_word(self, word: bytes) -> list[int]:
        """Encode bytes as one word, without splitting them."""

    def decode(self, ids: Sequence[int]) -> bytes:
        """The tokens' bytes, joined, with any prefix space. Raises KeyError for an unknown id."""

    def decode_text(self, ids: list[int], has_prefix: bool) -> str:
        """The text, with U+FFFD for partial characters. `has_prefix` drops a first space."""

    def decode_array(self, data: bytes, width: Literal[2, 4]) -> bytes:
        """Decode little-endian ids of `width` bytes."""

    def merges(self) -> dict[int, tuple[int, int]]:
        """The two halves of each token that merging can reach, by ascending id."""

    def merges_as(self, table: TokenTable) -> bool:
        """Whether merging only the table's listed pairs, in order, gives the same merges."""

    def unreachable(self) -> list[int]:
        """The ordinary tokens of several bytes or characters that no merge makes, ascending."""

@final
class CorpusEncoder:
    """Encodes batches. The threads that call it share one cache of up to `cache_bytes`."""

    def __new__(
        cls,
        encoder: Encoder,
        *,
        delimiter: int | None = None,
        position: Literal["before", "after", "both", "separator"] = "before",
        end_delimiter: int | None = None,
        skip_unknown: bool = False,
        cache_bytes: int = ...,
    ) -> Self:
        """With "separator", the delimiter stands where `Batch.from_text` found a separator.

        With "both", `end_delimiter` goes after each document, if it is to be another token.
        """

    def encode_documents(
        self, batch: Batch, width: Literal[2, 4], stop: Stop
    ) -> tuple[bytes, int, bytes]:
        """Little-endian ids of `width` bytes, and how many unknown characters were dropped.

        The third value is how many ids each document has, delimiter included, in eight bytes each.
        """

    def histogram(self, batch: Batch, stop: Stop) -> list[int]:
        """How often each id occurs."""

@final
class Bigrams:
    """Counts of neighbouring ids, for a Kneser-Ney bigram model. Use it from one thread."""

    def __new__(cls, vocab_size: int) -> Self: ...
    def add(self, ids: bytes, lengths: Sequence[int], is_scored: Sequence[bool]) -> None:
        """Count documents, whose ids have four bytes each. Those not scored fit the model."""

    def uses(self) -> list[int]:
        """How often each id occurs in all the documents."""

    def bits(self) -> float:
        """The bits that the fitted model needs for the scored documents."""

def script_name(token: bytes) -> str:
    """The script of its first letter that is not Latin, or "Latin". With no letter, "Common"."""

@final
class Measurement:
    """What one batch adds to an audit."""

@final
class Mentions:
    """Finds texts in normalised documents, without regard to the case of ASCII letters."""

    def __new__(cls, texts: Sequence[bytes], splitter: Splitter) -> Self: ...
    def find(self, batch: Batch, stop: Stop) -> list[set[int | None]]:
        """For each text, the hashes of up to six documents that contain it.

        Copies have one hash. A document that is not whole in the batch has None.
        """

@final
class Auditor:
    """How a corpus uses each token. Lists are by id, and are to be read after the last `add`."""

    def __new__(cls, encoder: Encoder, sources: int, traced: Sequence[bytes]) -> Self: ...
    def measure(self, batch: Batch, stop: Stop) -> Measurement:
        """Encode a batch and sum it up. Any number of threads may call this at once."""

    def add(
        self, measured: Measurement, source: int, locate: Callable[[int], Sequence[int]]
    ) -> None:
        """Add a measurement, in reading order. `locate` gives a document's origin as 3 numbers."""

    def uses(self) -> list[list[int]]:
        """For each source, how often each id occurs in it."""

    def documents(self) -> list[int]:
        """How many documents use each token, copies included."""

    def dropped(self) -> int:
        """Characters that no token spells."""

    def held(self, scales: Sequence[float]) -> list[tuple[float, int]]:
        """The uses in each token's `holders`, and the copies that there are of them.

        A holder's uses are multiplied by the scale whose index is the first number of its origin.
        """

    def holders(self, token: int) -> list[tuple[int, list[int], int, int, bytes, bytes]]:
        """The five documents that use a token most, in descending order. Copies count as one.

        Each has its hash, its origin, the uses and the copies that were counted (never too many),
        and the text before and after one of the uses.
        """

    def scripts(self) -> dict[str, int]:
        """The bytes of text in each script."""

    def words(self) -> list[tuple[bytes, int]]:
        """The words that contain any of the `traced` bytes, with their counts."""

@final
class Tokenizer:
    """A byte-level BPE tokenizer with the API of the `rustbpe` package."""

    def train_from_iterator(
        self,
        iterator: Iterable[str],
        vocab_size: int,
        buffer_size: int = 8192,
        pattern: str | None = None,
    ) -> None:
        """Learn `vocab_size - 256` merges, or as many as there are. Ctrl-C interrupts it."""

    @property
    def vocab_size(self) -> int: ...
    def get_pattern(self) -> str: ...
    def get_mergeable_ranks(self) -> list[tuple[bytes, int]]: ...
    def encode(self, text: str) -> list[int]: ...
    def batch_encode(self, texts: Sequence[str]) -> list[list[int]]: ...
    def decode(self, ids: Sequence[int]) -> str:
        """Raises ValueError for an unknown id, UnicodeDecodeError for invalid UTF-8."""
