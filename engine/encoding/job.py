"""The job that turns a corpus into files of ids, and its held-out text into a second set.

Both sets grow in one workspace and get their names together, so they always belong to one run.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import AlreadyExistsError, ToktuiError
from toktui.engine.base.records import describe
from toktui.engine.encoding.checkpoint import Checkpoint, read_checkpoint
from toktui.engine.encoding.destination import Destination
from toktui.engine.encoding.encoder import Outcome
from toktui.engine.encoding.index import Index, name_for_nanotron
from toktui.engine.encoding.manifest import Encoded, Shard, read_manifest
from toktui.engine.encoding.options import EncodeOptions
from toktui.engine.encoding.pass_job import EncodingPassJob, Prepared
from toktui.engine.encoding.writer import StreamWriter
from toktui.engine.passes.reading import Position, local_paths, require_divisible
from toktui.engine.passes.workspace import START_AGAIN, Workspace
from toktui.engine.runs.loaded import Loaded
from toktui.engine.sources import Corpus
from toktui.engine.sources.report import first_few
from toktui.engine.tokenizer.vocabulary import Vocabulary

PART_BYTES_A_THREAD = 32 * 2**20
"""Enough that the threads seldom stand still for a checkpoint."""
_MOST_PARTS = 1000
_HELD_OUT_PREFIX = "held-out-"  # of its files in the workspace


@dataclass
class _Stream:
    """One of the two sets of ids while it is written."""

    corpus: Corpus
    destination: Destination
    checkpoint: Path
    writer: StreamWriter
    outcome: Outcome
    position: Position

    @property
    def staged(self) -> list[Path]:
        return [self.writer.path(number) for number in range(len(self.writer.shards))]


class EncodeJob(EncodingPassJob[Encoded]):
    title = "Encoding"

    def __init__(
        self,
        tokenizer: str | Loaded | Vocabulary,
        sources: Sequence[str] | Corpus,
        out: Path,
        options: EncodeOptions | None = None,
        *,
        force: bool = False,
        resume: bool = False,
        **keywords: Any,
    ) -> None:
        """The other `keywords` are those of `EncodingPassJob`."""
        super().__init__(tokenizer, sources, out, options, **keywords)
        self._force, self._resume = force, resume
        self._destination = Destination(out, self._options.shard_tokens > 0, self._index)
        chooses = self._options.validation or self._options.holdout
        holds_out = sources.held_out if isinstance(sources, Corpus) else chooses
        self._destinations = [self._destination] + (
            [self._destination.held_out] if holds_out else []
        )
        self._workspace = Workspace(self._destination.out, self.context, resume=resume, force=force)
        if resume:
            require_divisible(self._limits, "--resume")
        self._check_destination()

    def _check_destination(self) -> None:
        self._workspace.check()
        may_exist = self._force or self._workspace.is_unfinished or self._may_be_complete
        for destination in self._destinations:
            destination.check(force=may_exist)

    @property
    def _may_be_complete(self) -> bool:
        """A scheduler may repeat a command that did get to its end."""
        stored = self._destination.manifest.exists() and not self._workspace.is_unfinished
        return self._resume and stored and not self._force

    def _work(self) -> Encoded:
        prepared = self._prepare()
        for corpus in filter(None, [prepared.corpus, prepared.corpus.held_out]):
            self._workspace.check_sources(corpus)
        tokenizer_file = [str(prepared.tokenizer.path)] if prepared.tokenizer.path else []
        for destination in self._destinations:
            destination.check_apart(local_paths(prepared.corpus) + tokenizer_file)
        inputs = self._describe_inputs(prepared)
        if self._may_be_complete:
            return self._completed(inputs)
        with self._workspace.held():
            self._check_destination()  # another run may have finished meanwhile
            with self._ready(prepared) as ready:
                training, held_out = self._open_streams(ready, inputs)
                # Held-out text is short and goes first, so that a fault in it shows at once.
                held_out_ids = self._write(ready, inputs, held_out, training) if held_out else None
                encoded = self._write(ready, inputs, training, training)
            return self._publish(replace(encoded, held_out=held_out_ids), training, held_out)

    def _describe_inputs(self, prepared: Prepared) -> dict[str, str]:
        """Checkpoints and manifests store this, so its wording must stay as it is."""
        delimiter, layout, corpus = prepared.encoding.delimiter, prepared.layout, prepared.corpus
        limits = self._limits
        options = [
            describe("Layout", container=layout.container, dtype=layout.dtype),
            str(self._options.shard_tokens),
            describe(
                "Limits",
                max_chars=limits.max_chars,
                doc_cap=limits.doc_cap,
                max_docs=limits.max_docs,
                sample_mb=limits.sample_mb,
            ),
            describe("ReadOptions", **corpus.options.reading_record()),
            *filter(None, [self._index]),
        ]
        return {
            "tokenizer": prepared.encoding.vocabulary.digest,
            "options": f"({', '.join(options)})",
            "sources": " ".join(each.fingerprint() for each in (corpus, corpus.held_out) if each),
            "delimiter": describe("Delimiter", **vars(delimiter)) if delimiter else "None",
        }

    def _completed(self, inputs: dict[str, str]) -> Encoded:
        """The result of an earlier run of this very command."""
        found = []
        for manifest in (destination.manifest for destination in self._destinations):
            encoded = read_manifest(manifest) if manifest.exists() else None
            if not (encoded and encoded.inputs_sha256 == _digest(inputs) and encoded.is_on_disk()):
                cause = f"The tokenizer, options, sources or ids changed since {manifest}."
                raise AlreadyExistsError(cause, START_AGAIN)
            found.append(encoded)
        self.context.note("The encoding is complete already.")
        return replace(found[0], held_out=found[1] if len(found) > 1 else None)

    def _open_streams(
        self, prepared: Prepared, inputs: dict[str, str]
    ) -> tuple[_Stream, _Stream | None]:
        """The training ids and the held-out ids, each from its checkpoint or from the beginning."""
        workspace, shard_tokens = self._workspace, self._options.shard_tokens

        def restore() -> Position:
            saved = read_checkpoint(workspace.checkpoint, shard_tokens)
            workspace.require_unchanged(saved.inputs, inputs)
            return saved.position

        def open_stream(corpus: Corpus, destination: Destination, prefix: str) -> _Stream:
            path = workspace.checkpoint.with_name(prefix + workspace.checkpoint.name)
            start = Checkpoint(inputs, Position(self._parts_for(corpus)), shards=[], dropped=0)
            if path.exists():
                start = read_checkpoint(path, shard_tokens)
            writer = StreamWriter(
                workspace.folder, prepared.layout, shard_tokens, index, start.shards, prefix
            )
            if not (start.position.is_end or writer.is_intact()):
                raise ToktuiError(f"{workspace.folder} has lost some of its ids.", START_AGAIN)
            outcome = Outcome(start.dropped)
            return _Stream(corpus, destination, path, writer, outcome, start.position)

        corpus, destination = prepared.corpus, self._destination
        workspace.start(self._parts_for(corpus), restore)  # clears it, unless the run resumes
        index = self._index and Index(self._index, self._tokenizer_name(prepared.tokenizer))
        training = open_stream(corpus, destination, "")
        if corpus.held_out is None:
            return training, None
        return training, open_stream(corpus.held_out, destination.held_out, _HELD_OUT_PREFIX)

    def _write(
        self, prepared: Prepared, inputs: dict[str, str], stream: _Stream, training: _Stream
    ) -> Encoded:
        """Finish a stream. The result has the names that its files will get."""
        writer, vocabulary = stream.writer, prepared.encoding.vocabulary

        def after_part(position: Position) -> None:
            stream.position = position
            if position.is_end:
                writer.finish()
            if position.parts > 1 and position.reading.read.text_bytes:
                self._save_checkpoint(stream, inputs)
                if not self._workspace.is_unfinished:  # this is the one that --resume looks for
                    self._save_checkpoint(training, inputs)

        read = self._encode(
            prepared, stream.corpus, writer, stream.outcome, stream.position, after_part
        )
        files = tuple(
            Shard(stream.destination.file(n), one.tokens, one.sha256, self._index and one.documents)
            for n, one in enumerate(writer.shards)
        )
        return Encoded(
            manifest=stream.destination.manifest,
            tokenizer_sha256=vocabulary.digest,
            inputs_sha256=_digest(inputs),
            vocab_size=vocabulary.size,
            container=prepared.layout.container,
            dtype=prepared.layout.dtype,
            delimiter=prepared.encoding.delimiter,
            documents=read.documents,
            text_bytes=read.text_bytes,
            tokens=writer.tokens,
            dropped=stream.outcome.dropped,
            files=files,
            index=self._index,
        )

    def _save_checkpoint(self, stream: _Stream, inputs: dict[str, str]) -> None:
        stream.writer.sync()
        saved = Checkpoint(inputs, stream.position, stream.writer.shards, stream.outcome.dropped)
        with self._workspace.writing(stream.checkpoint) as file:
            file.write(saved.dumps())

    def _parts_for(self, corpus: Corpus) -> int:
        wanted = self._resume or self._destination.sharded
        if not wanted or corpus.size is None or self._limits.prefix_flags:
            return 1
        return min(max(corpus.size // (PART_BYTES_A_THREAD * self._threads), 1), _MOST_PARTS)

    def _tokenizer_name(self, tokenizer: Loaded) -> str:
        return name_for_nanotron(tokenizer, self.context) if self._index == "datatrove" else ""

    def _publish(self, encoded: Encoded, training: _Stream, held_out: _Stream | None) -> Encoded:
        self.context.check()
        published = {*encoded.all_paths()}
        if held_out and encoded.held_out:
            published.update(encoded.held_out.all_paths())
            # An old manifest must not vouch for old training ids beside the new held-out ids.
            training.destination.withdraw(keep=published)
            held_out.destination.publish(held_out.staged, encoded.held_out)
        training.destination.publish(training.staged, encoded)
        self._workspace.clear()
        numbered = {path for destination in self._destinations for path in destination.numbered()}
        if strangers := sorted(numbered - published):
            names = first_few([path.name for path in strangers])
            self.context.warn(f"Left alone, though a loader may take it for a shard: {names}.")
        return replace(encoded, seconds=self.seconds)


def _digest(inputs: dict[str, str]) -> str:
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()
