"""The job that turns a corpus into files of ids."""

import hashlib
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, UsageError, explain_os_error
from toktui.engine.base.jobs import Job
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import plural
from toktui.engine.encoding.destination import Destination
from toktui.engine.encoding.layout import Layout
from toktui.engine.encoding.manifest import Encoded, Shard, read_manifest
from toktui.engine.encoding.options import EncodeOptions
from toktui.engine.encoding.parts import Encoding, PartEncoder, PartResult, is_separated
from toktui.engine.encoding.workspace import START_AGAIN, Checkpoint, Workspace
from toktui.engine.encoding.writer import StreamWriter
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.sources import (
    NO_LIMITS,
    Corpus,
    Findings,
    Limits,
    ReadOptions,
    ReadReport,
    no_text,
    overall,
    resolve,
    usable_threads,
)
from toktui.engine.tokenizer.vocabulary import Vocabulary

PART_BYTES_A_THREAD = 32 * 2**20
"""Enough that the threads seldom stand still for a checkpoint."""
_MOST_PARTS = 1000


@dataclass(frozen=True, kw_only=True)
class EncodeProgress(Progress):
    """`done` and `total` are bytes of text."""

    documents: int = 0
    tokens: int = 0


class EncodeJob(Job[Encoded]):
    title = "Encoding"

    def __init__(
        self,
        tokenizer: str | Vocabulary,
        sources: Sequence[str] | Corpus,
        out: Path,
        options: EncodeOptions | None = None,
        *,
        reading: ReadOptions | None = None,
        limits: Limits = NO_LIMITS,
        pattern: str | None = None,
        threads: int = 0,
        ray: str | None = None,
        offline: bool = False,
        force: bool = False,
        resume: bool = False,
    ) -> None:
        super().__init__(offline=offline)
        self._tokenizer, self._pattern = tokenizer, pattern
        self._sources, self._reading, self._limits = sources, reading or ReadOptions(), limits
        self._options = options or EncodeOptions()
        self._threads, self._ray = usable_threads(threads), ray
        self._force, self._resume = force, resume
        self._destination = Destination(out, sharded=self._options.shard_tokens > 0)
        self._workspace = Workspace(self._destination.workspace)
        self._writer: StreamWriter | None = None
        self._report: Callable[[], ReadReport] = ReadReport
        self._resumed_bytes = 0
        self._check_request()

    def snapshot(self) -> EncodeProgress:
        read = self._report()
        return EncodeProgress(
            phase=self.phase,
            phase_seconds=self.phase_seconds,
            done=read.text_bytes - self._resumed_bytes,
            total=read.estimated_bytes and read.estimated_bytes - self._resumed_bytes,
            documents=read.documents,
            tokens=self._writer.tokens if self._writer else 0,
        )

    def _check_request(self) -> None:
        out = self._destination.out
        if self._options.header == "llmc" and out.suffix.lower() != ".bin":
            raise UsageError("--header llmc is for .bin files.", "Change --out.", "header")
        if self._resume and (flags := self._limits.prefix_flags):
            cause = (
                f"--resume cannot go with {flags[0]}, which depends on all that was read before."
            )
            raise UsageError(cause, "Leave one of them out.", "resume")
        if self._ray:
            from toktui.engine.passes.cluster import check_request

            check_request(self._ray, self._limits)
        unfinished = self._workspace.has_checkpoint
        if unfinished and not (self._resume or self._force):
            raise AlreadyExistsError(
                f"An unfinished encoding of {out} is waiting in {self._workspace.folder}.",
                "Pass --resume to go on with it, or --force to start again.",
            )
        self._destination.check(force=self._force or unfinished or self._may_be_complete)

    @property
    def _may_be_complete(self) -> bool:
        """A scheduler may repeat a command that did get to its end."""
        stored = self._destination.manifest.exists() and not self._workspace.has_checkpoint
        return self._resume and stored and not self._force

    def _work(self) -> Encoded:
        self.context.enter("loading")
        vocabulary = self._load_vocabulary()
        layout = self._options.layout(self._destination.out, vocabulary)
        delimiter = self._options.named_delimiter(vocabulary)
        corpus = self._find_corpus()
        if self._options.delimiter is None:
            separator = corpus.options.text_separator
            separated = separator in vocabulary.specials and is_separated(corpus, self.context)
            delimiter = self._options.default_delimiter(vocabulary, separator, separated=separated)
        encoding = Encoding(
            vocabulary=vocabulary,
            delimiter=delimiter,
            width=layout.width,
            skip_unknown=corpus.options.on_error == "skip",
            limits=self._limits,
        )
        inputs = {
            "tokenizer": vocabulary.digest,
            "options": ascii((layout, self._options.shard_tokens, self._limits, corpus.options)),
            "sources": corpus.fingerprint(),
            "delimiter": ascii(delimiter),
        }
        try:
            if self._may_be_complete:
                return self._completed(inputs)
            with self._workspace.held(self._destination.out):
                return self._write(self._starting_point(corpus, inputs), corpus, encoding, layout)
        except OSError as error:
            raise explain_os_error(error, "write", self._destination.out) from error
        finally:
            if self._workspace.has_checkpoint and self._writer:
                self.context.note(
                    "The finished parts are kept. Add --resume to the command to go on."
                )

    def _load_vocabulary(self) -> Vocabulary:
        if isinstance(self._tokenizer, Vocabulary):
            return self._tokenizer
        spec, pattern = self._tokenizer, self._pattern
        return load_tokenizer(spec, pattern=pattern, context=self.context).vocabulary

    def _find_corpus(self) -> Corpus:
        corpus = self._sources
        if not isinstance(corpus, Corpus):
            corpus = resolve(
                corpus, self._reading, self.context, hold_out=False, limits=self._limits
            )
        if corpus.counts:
            cause = f"{corpus.counts[0].name} holds word counts, which cannot be encoded."
            raise UsageError(cause, "Give the text that was counted.", "sources")
        if self._resume and not corpus.rereadable:
            raise UsageError("A pipe cannot be resumed.", "Save it to a file first.", "resume")
        if outputs := {path.resolve() for path in self._destination.existing()}:
            for file in corpus.files:
                if Path(file.path).resolve() in outputs:
                    cause = f"{file.name} is both a source and an output."
                    raise UsageError(cause, "Choose an --out outside the sources.", "out")
        return corpus

    def _completed(self, inputs: dict[str, str]) -> Encoded:
        encoded = read_manifest(self._destination.manifest)
        if encoded.inputs_sha256 != _digest(inputs) or not encoded.is_on_disk():
            cause = f"The tokenizer, options, sources or ids changed since {encoded.manifest}."
            raise AlreadyExistsError(cause, START_AGAIN)
        self.context.note("The encoding is complete already.")
        return encoded

    def _write(
        self, state: Checkpoint, corpus: Corpus, encoding: Encoding, layout: Layout
    ) -> Encoded:
        writer = StreamWriter(
            self._workspace.folder,
            layout,
            self._options.shard_tokens,
            tokens=state.tokens,
            digests=state.digests,
        )
        if state.parts_done < state.parts and not writer.is_intact():
            raise ToktuiError(f"{self._workspace.folder} has lost some of its ids.", START_AGAIN)
        self._writer = writer
        self.context.enter("encoding")
        parts = corpus.shares(state.parts) if state.parts > 1 else [corpus]
        with closing(self._encode(parts, state, encoding, writer)) as results:
            for result in results:
                state = replace(
                    state, parts_done=state.parts_done + 1, result=state.result + result
                )
                if state.parts_done == state.parts:
                    writer.finish()
                state = replace(state, tokens=writer.tokens, digests=tuple(writer.digests))
                if state.parts > 1 and state.result.read.text_bytes:
                    writer.sync()
                    self._workspace.save(state)
        self._report = lambda: state.result.read
        self._tell(state.result, corpus, encoding)
        return self._publish(state, encoding, layout, writer)

    def _starting_point(self, corpus: Corpus, inputs: dict[str, str]) -> Checkpoint:
        if not (self._resume and self._workspace.has_checkpoint):
            if self._resume:
                self.context.note("There is nothing to resume, so this starts at the beginning.")
            self._workspace.clear()
            return Checkpoint(inputs=inputs, parts=self._count_parts(corpus))
        state = self._workspace.load()
        for name, value in inputs.items():
            if state.inputs.get(name) != value:
                raise ToktuiError(f"Cannot resume: the {name} changed since it began.", START_AGAIN)
        self.context.note(f"Resuming after part {state.parts_done:,} of {state.parts:,}.")
        self._resumed_bytes = state.result.read.text_bytes
        self._report = lambda: replace(state.result.read, estimated_bytes=None)
        return state

    def _count_parts(self, corpus: Corpus) -> int:
        wanted = self._resume or self._destination.sharded
        if not wanted or corpus.size is None or self._limits.prefix_flags:
            return 1
        return min(max(corpus.size // (PART_BYTES_A_THREAD * self._threads), 1), _MOST_PARTS)

    def _encode(
        self, parts: Sequence[Corpus], state: Checkpoint, encoding: Encoding, writer: StreamWriter
    ) -> Generator[PartResult, None, None]:
        """Write the parts that are left, in order, and yield after each."""
        before = state.result.read
        if self._ray:
            from toktui.engine.encoding.ray_encode import encode_on_ray

            left, watch = parts[state.parts_done :], partial(self._watch, before, 1.0)
            yield from encode_on_ray(
                self._ray, self._threads, self.context, encoding, left, writer, watch
            )
            return
        encoder = PartEncoder(encoding, self.context, self._threads)
        for done in range(state.parts_done, len(parts)):
            watch = partial(self._watch, before, (done + 1) / len(parts))
            result = encoder.encode(parts[done], writer, watch)
            before += result.read
            yield result

    def _watch(self, before: ReadReport, share: float, report: Callable[[], ReadReport]) -> None:
        """Follow a part's reading. At its end, `share` of the stored bytes will have been read."""
        self._report = partial(overall, before, share, report)

    def _tell(self, result: PartResult, corpus: Corpus, encoding: Encoding) -> None:
        Findings.of(result.findings).tell(self.context, corpus.options.on_error)
        read = result.read
        if not read.text_bytes:
            raise no_text(corpus)
        if result.dropped:
            self.context.warn(
                f"Dropped {plural(result.dropped, 'character')} that the tokenizer lacks."
            )
        if read.cropped_documents:
            cropped = plural(read.cropped_documents, "document")
            self.context.note(f"Cropped {plural(read.cropped_chars, 'character')} from {cropped}.")
        if encoding.delimiter is None and self._options.delimiter is None and read.documents > 1:
            self.context.warn(
                "The tokenizer has no bos token, so nothing marks where documents end."
            )

    def _publish(
        self, state: Checkpoint, encoding: Encoding, layout: Layout, writer: StreamWriter
    ) -> Encoded:
        self.context.check()
        result = state.result
        files = tuple(
            Shard(self._destination.file(number), writer.tokens_in(number), digest)
            for number, digest in zip_longest(range(len(writer.paths)), writer.digests)
        )
        encoded = Encoded(
            manifest=self._destination.manifest,
            tokenizer_sha256=encoding.vocabulary.digest,
            inputs_sha256=_digest(state.inputs),
            vocab_size=encoding.vocabulary.size,
            container=layout.container,
            dtype=layout.dtype,
            delimiter=encoding.delimiter,
            documents=result.read.documents,
            text_bytes=result.read.text_bytes,
            tokens=writer.tokens,
            dropped=result.dropped,
            files=files,
        )
        self._destination.publish(writer.paths, encoded)
        self._workspace.clear()
        return replace(encoded, seconds=self.seconds)


def _digest(inputs: dict[str, str]) -> str:
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()
