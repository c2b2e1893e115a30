"""The job that turns a corpus into files of ids."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from toktui.engine.base.errors import AlreadyExistsError, ToktuiError
from toktui.engine.base.records import describe
from toktui.engine.encoding.checkpoint import Checkpoint, read_checkpoint
from toktui.engine.encoding.destination import Destination
from toktui.engine.encoding.index import Index, name_for_nanotron
from toktui.engine.encoding.manifest import Encoded, Shard, read_manifest
from toktui.engine.encoding.options import EncodeOptions
from toktui.engine.encoding.pass_job import EncodingPassJob, Prepared
from toktui.engine.encoding.writer import StagedShard, StreamWriter
from toktui.engine.passes.reading import Position, local_paths, require_divisible
from toktui.engine.passes.workspace import START_AGAIN, Workspace
from toktui.engine.runs.loaded import Loaded
from toktui.engine.sources import Corpus, ReadReport
from toktui.engine.sources.report import first_few
from toktui.engine.tokenizer.vocabulary import Vocabulary

PART_BYTES_A_THREAD = 32 * 2**20
"""Enough that the threads seldom stand still for a checkpoint."""
_MOST_PARTS = 1000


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
        self._workspace = Workspace(self._destination.out, self.context, resume=resume, force=force)
        if resume:
            require_divisible(self._limits, "--resume")
        self._check_destination()

    def _check_destination(self) -> None:
        self._workspace.check()
        may_exist = self._force or self._workspace.is_unfinished or self._may_be_complete
        self._destination.check(force=may_exist)

    @property
    def _may_be_complete(self) -> bool:
        """A scheduler may repeat a command that did get to its end."""
        stored = self._destination.manifest.exists() and not self._workspace.is_unfinished
        return self._resume and stored and not self._force

    def _work(self) -> Encoded:
        prepared = self._prepare()
        self._workspace.check_sources(prepared.corpus)
        tokenizer_file = filter(None, [prepared.tokenizer.path])
        self._destination.check_apart([*local_paths(prepared.corpus), *tokenizer_file])
        inputs = self._describe_inputs(prepared)
        if self._may_be_complete:
            return self._completed(inputs)
        with self._workspace.held():
            self._check_destination()  # another run may have finished meanwhile
            writer, read = self._write(prepared, inputs)
            return self._publish(prepared, inputs, writer, read)

    def _describe_inputs(self, prepared: Prepared) -> dict[str, str]:
        """Checkpoints and manifests store this, so its wording must stay as it is."""
        delimiter, layout = prepared.encoding.delimiter, prepared.layout
        options = [
            describe("Layout", container=layout.container, dtype=layout.dtype),
            str(self._options.shard_tokens),
            ascii(self._limits),
            ascii(prepared.corpus.options),
            *filter(None, [self._index]),
        ]
        return {
            "tokenizer": prepared.encoding.vocabulary.digest,
            "options": f"({', '.join(options)})",
            "sources": prepared.corpus.fingerprint(),
            "delimiter": describe("Delimiter", **vars(delimiter)) if delimiter else "None",
        }

    def _completed(self, inputs: dict[str, str]) -> Encoded:
        encoded = read_manifest(self._destination.manifest)
        if encoded.inputs_sha256 != _digest(inputs) or not encoded.is_on_disk():
            cause = f"The tokenizer, options, sources or ids changed since {encoded.manifest}."
            raise AlreadyExistsError(cause, START_AGAIN)
        self.context.note("The encoding is complete already.")
        return encoded

    def _write(self, prepared: Prepared, inputs: dict[str, str]) -> tuple[StreamWriter, ReadReport]:
        workspace, shard_tokens = self._workspace, self._options.shard_tokens
        shards: list[StagedShard] = []

        def restore() -> Position:
            saved = read_checkpoint(workspace.checkpoint, shard_tokens)
            workspace.require_unchanged(saved.inputs, inputs)
            shards.extend(saved.shards)
            self._outcome.dropped = saved.dropped
            return saved.position

        def save(position: Position) -> None:
            if position.is_end:
                writer.finish()
            if position.parts > 1 and position.reading.read.text_bytes:
                writer.sync()
                checkpoint = Checkpoint(inputs, position, writer.shards, self._outcome.dropped)
                with workspace.writing(workspace.checkpoint) as file:
                    file.write(checkpoint.dumps())

        start = workspace.start(self._parts_for(prepared.corpus), restore)
        index = self._index and Index(self._index, self._tokenizer_name(prepared.tokenizer))
        writer = StreamWriter(workspace.folder, prepared.layout, shard_tokens, index, shards)
        if not (start.is_end or writer.is_intact()):
            raise ToktuiError(f"{workspace.folder} has lost some of its ids.", START_AGAIN)
        return writer, self._encode(prepared, writer, start, save)

    def _parts_for(self, corpus: Corpus) -> int:
        wanted = self._resume or self._destination.sharded
        if not wanted or corpus.size is None or self._limits.prefix_flags:
            return 1
        return min(max(corpus.size // (PART_BYTES_A_THREAD * self._threads), 1), _MOST_PARTS)

    def _tokenizer_name(self, tokenizer: Loaded) -> str:
        return name_for_nanotron(tokenizer, self.context) if self._index == "datatrove" else ""

    def _publish(
        self, prepared: Prepared, inputs: dict[str, str], writer: StreamWriter, read: ReadReport
    ) -> Encoded:
        self.context.check()
        destination, vocabulary = self._destination, prepared.encoding.vocabulary
        files = tuple(
            Shard(destination.file(number), one.tokens, one.sha256, self._index and one.documents)
            for number, one in enumerate(writer.shards)
        )
        encoded = Encoded(
            manifest=destination.manifest,
            tokenizer_sha256=vocabulary.digest,
            inputs_sha256=_digest(inputs),
            vocab_size=vocabulary.size,
            container=prepared.layout.container,
            dtype=prepared.layout.dtype,
            delimiter=prepared.encoding.delimiter,
            documents=read.documents,
            text_bytes=read.text_bytes,
            tokens=writer.tokens,
            dropped=self._outcome.dropped,
            files=files,
            index=self._index,
        )
        destination.publish(list(map(writer.path, range(len(files)))), encoded)
        self._workspace.clear()
        if strangers := sorted(set(destination.numbered()) - {shard.path for shard in files}):
            names = first_few([path.name for path in strangers])
            self.context.warn(f"Left alone, though a loader may take it for a shard: {names}.")
        return replace(encoded, seconds=self.seconds)


def _digest(inputs: dict[str, str]) -> str:
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()
