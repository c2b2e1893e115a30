"""`toktui encode`: write a corpus's ids to files, and those of its held-out text to a second set.

Both sets of files are written in one hidden folder and moved into place together, so they always
come from the same run.
"""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from toktui.engine.base.context import Context
from toktui.engine.base.errors import AlreadyExistsError, ToktuiError, UsageError
from toktui.engine.base.outputs import START_AGAIN, Staged, check_outputs
from toktui.engine.base.records import describe
from toktui.engine.base.units import listed
from toktui.engine.encoding.checkpoint import EncodeCheckpoint, SavedSet, checkpoint_format
from toktui.engine.encoding.destination import Destination
from toktui.engine.encoding.index import Index, name_for_nanotron
from toktui.engine.encoding.manifest import Encoded, IdFile, dump_manifest, read_manifest
from toktui.engine.encoding.masks import MaskedWriter
from toktui.engine.encoding.plan import EncodePlan, EncodeRequest, make_plan
from toktui.engine.encoding.reading import CorpusEncoder, EncodeDetail, Tally, open_encoder
from toktui.engine.encoding.writer import StreamWriter
from toktui.engine.passes.checkpoints import Checkpoints, refuse_pipe, resumable
from toktui.engine.passes.reading import Position
from toktui.engine.sources import Corpus, usable_threads

PART_BYTES_A_THREAD = 32 * 2**20
"""Bytes of text for each thread between checkpoints. It is large, as each one stops all threads."""
_MOST_PARTS = 1000


@dataclass(frozen=True)
class _IdSet:
    """The training ids, or the held-out ids, while they are written."""

    corpus: Corpus
    destination: Destination
    writer: StreamWriter
    tally: Tally


def encode(request: EncodeRequest, context: Context) -> Encoded:
    if request.out is None:
        raise UsageError("Missing option --out.", "Give --out FILE, or --count.", "out")
    context.describe(EncodeDetail())
    destination = Destination(
        request.out, request.options.shard_tokens > 0, request.index, request.options.chat
    )
    destinations = destination.sets(held_out=request.has_held_out_text)
    output = destination.output(held_out=request.has_held_out_text)
    output = output._replace(force=request.force, resume=request.resume)
    is_repeat = request.resume and not (request.force or output.is_unfinished)
    if is_repeat and destination.manifest.exists():
        return _finished_earlier(make_plan(request, context), destinations, context)
    # This comes first, so that a wrong output costs no download.
    check_outputs([output])
    plan = make_plan(request, context)
    stored = checkpoint_format(request.options.shard_tokens)
    read_too = map(str, filter(None, [plan.tokenizer.path, request.template_file]))
    with ExitStack() as stack:
        checkpoints = stack.enter_context(
            resumable(output, plan.corpus, stored, context, *read_too)
        )
        if checkpoints.staged.checkpoint.exists():
            plan = _as_begun(plan, _digest(stored.read(checkpoints.staged.checkpoint).inputs))
        inputs, encoder = _describe_inputs(plan), stack.enter_context(open_encoder(plan, context))
        saved = checkpoints.restore(inputs)
        sets = _open_sets(encoder.plan, destinations, saved, checkpoints.staged, context)
        _write(sets, encoder, inputs, checkpoints)
        results = [_result(each, plan, inputs, context) for each in sets]
        _give_names(sets, results, checkpoints.staged)
    published = {path for each in results for path in each.all_paths()}
    if strangers := {path for each in destinations for path in each.numbered()} - published:
        names = listed(sorted(path.name for path in strangers))
        context.warn(f"Left alone, though a loader may take it for a shard: {names}.")
    return _joined(results, context)


def _open_sets(
    plan: EncodePlan,
    destinations: Sequence[Destination],
    saved: EncodeCheckpoint | None,
    staged: Staged,
    context: Context,
) -> list[_IdSet]:
    """The training ids and then any held-out ids, from the checkpoint or from the beginning."""
    kind, shard_tokens = plan.request.index, plan.request.options.shard_tokens
    name = name_for_nanotron(plan.tokenizer, context) if kind == "datatrove" else ""
    index = kind and Index(kind, name)

    make_writer = MaskedWriter if plan.encoding.chat else StreamWriter

    def open_set(corpus: Corpus, place: Destination, state: SavedSet | None, prefix: str) -> _IdSet:
        state = state or SavedSet(Tally(Position(_parts_for(corpus, plan.request))), [])
        writer = make_writer(staged.folder, plan.layout, shard_tokens, index, state.shards, prefix)
        return _IdSet(corpus, place, writer, state.tally)

    sets = [open_set(plan.corpus, destinations[0], saved.training if saved else None, "")]
    if held_out := plan.corpus.held_out:
        state = saved.held_out if saved else None
        sets.append(open_set(held_out, destinations[1], state, "held-out-"))
    # Once the last set has ended, a missing file may already have been moved to its place.
    if not (sets[0].tally.position.is_end or all(each.writer.is_intact() for each in sets)):
        raise ToktuiError(f"{staged.folder} has lost some of its ids.", START_AGAIN)
    return sets


def _parts_for(corpus: Corpus, request: EncodeRequest) -> int:
    """How many parts to divide the text into. With more than one, a checkpoint follows each."""
    wants_checkpoints = request.resume or request.options.shard_tokens > 0
    if not wants_checkpoints or corpus.size is None or request.limits.prefix_flags:
        return 1
    part_bytes = PART_BYTES_A_THREAD * usable_threads(request.resources.threads)
    return min(max(corpus.size // part_bytes, 1), _MOST_PARTS)


def _write(
    sets: Sequence[_IdSet],
    encoder: CorpusEncoder,
    inputs: dict[str, str],
    checkpoints: Checkpoints[EncodeCheckpoint],
) -> None:
    has_parts = any(each.tally.position.parts > 1 for each in sets)

    def after_part() -> None:
        if current.tally.position.is_end:
            current.writer.finish()
        if has_parts and current.tally.read.text_bytes:
            for each in sets:
                each.writer.sync()
            states = (SavedSet(each.tally, each.writer.shards) for each in sets)
            checkpoints.save(EncodeCheckpoint(inputs, *states))

    # Held-out text is short and goes first, so that a fault in it shows at once.
    for current in reversed(sets):
        encoder.run(current.corpus, current.tally, current.writer.take, after_part)


def _result(written: _IdSet, plan: EncodePlan, inputs: dict[str, str], context: Context) -> Encoded:
    """Describe the finished training ids or held-out ids, by their files' final paths."""
    index, vocabulary, tally = plan.request.index, plan.encoding.vocabulary, written.tally
    writer, files = written.writer, []
    for number, shard in enumerate(writer.shards):
        documents = shard.documents if index or tally.chat else None
        file = IdFile(written.destination.file(number), shard.tokens, shard.sha256, documents)
        if isinstance(writer, MaskedWriter) and plan.layout.container == "parquet":
            if not number:
                context.enter("writing")
            size, digest = writer.make_parquet(number, context)
            file = replace(file, size=size, sha256=digest)
        files.append(file)
    return Encoded(
        manifest=written.destination.manifest,
        tokenizer_sha256=vocabulary.digest,
        inputs_sha256=_digest(inputs),
        vocab_size=vocabulary.size,
        container=plan.layout.container,
        dtype=plan.layout.dtype,
        delimiter=plan.encoding.delimiter,
        documents=tally.documents,
        text_bytes=tally.read.text_bytes,
        tokens=tally.tokens,
        dropped=tally.dropped,
        files=tuple(files),
        index=index,
        chat=tally.chat_summary,
    )


def _give_names(sets: Sequence[_IdSet], results: Sequence[Encoded], staged: Staged) -> None:
    """Tell `staged` the final path of each file, and which old files to remove.

    The old manifests are removed first, and that of the training ids appears last. So a manifest
    never vouches for a mixture of old and new files.
    """
    new_files = {path for each in results for file in each.files for path in each.paths(file)}
    for each in sets:
        for old in (*each.destination.earlier_files(), each.destination.manifest):
            if old not in new_files:
                staged.remove(old)
    for each, result in reversed(list(zip(sets, results, strict=True))):
        for number, file in enumerate(result.files):
            own_files = each.writer.own_files(number)
            for own, final in zip(own_files, result.paths(file), strict=True):
                staged.move(own, final)
        manifest = each.writer.path(0).with_suffix(".json")
        manifest.write_bytes(dump_manifest(result))
        staged.move(manifest, result.manifest)


def _finished_earlier(
    plan: EncodePlan, destinations: Sequence[Destination], context: Context
) -> Encoded:
    """The result of an earlier run of the same command. Raises if anything changed.

    This lets a scheduler repeat `--resume` after the encoding is complete.
    """
    refuse_pipe(plan.corpus)
    plan = _as_begun(plan, read_manifest(destinations[0].manifest).inputs_sha256)
    digest, results = _digest(_describe_inputs(plan)), []
    for manifest in (each.manifest for each in destinations):
        earlier = read_manifest(manifest) if manifest.exists() else None
        if not (earlier and earlier.inputs_sha256 == digest and earlier.is_on_disk()):
            cause = f"The tokenizer, options, sources or ids changed since {manifest}."
            raise AlreadyExistsError(cause, START_AGAIN)
        results.append(earlier)
    context.note("The encoding is complete already.")
    return _joined(results, context)


def _as_begun(plan: EncodePlan, stored_digest: str) -> EncodePlan:
    """Return the plan with an earlier release's default delimiter, if the files were begun so.

    That default was eos or bos, even if it is a token of chat turns. `stored_digest` is the digest
    of the inputs that the files were begun with. If it does not match that default, the plan is
    returned unchanged.
    """
    options, vocabulary = plan.request.options, plan.encoding.vocabulary
    indexed = plan.encoding.indexed
    role = "eos" if indexed else "bos"
    if options.delimiter or options.chat or vocabulary.find_special(role) is None:
        return plan
    delimiter = replace(options, delimiter=role).named_delimiter(vocabulary, indexed=indexed)
    earlier = replace(plan, encoding=replace(plan.encoding, delimiter=delimiter))
    return earlier if _digest(_describe_inputs(earlier)) == stored_digest else plan


def _joined(results: Sequence[Encoded], context: Context) -> Encoded:
    held_out = results[1] if len(results) > 1 else None
    return replace(results[0], held_out=held_out, seconds=context.seconds)


def _describe_inputs(plan: EncodePlan) -> dict[str, str]:
    """Describe everything that determines the output: tokenizer, options, sources and delimiter.

    Checkpoints store these texts and manifests their digest, so the wording must never change.
    """
    request, layout, corpus = plan.request, plan.layout, plan.corpus
    limits, delimiter = request.limits, plan.encoding.delimiter
    options = [
        describe("Layout", container=layout.container, dtype=layout.dtype),
        str(request.options.shard_tokens),
        describe(
            "Limits",
            max_chars=limits.max_chars,
            doc_cap=limits.doc_cap,
            max_docs=limits.max_docs,
            sample_mb=limits.sample_mb,
        ),
        corpus.options.digest_text,
        *filter(None, [request.index]),
    ]
    if chat := plan.encoding.chat:
        vocabulary = plan.encoding.vocabulary
        template = chat.template or vocabulary.chat_template
        options.append(
            describe(
                "Chat",
                template=hashlib.sha256(ascii(template).encode()).hexdigest(),
                roles=sorted(vocabulary.roles.items()),
                max_tokens=chat.max_tokens,
                cuts=chat.cuts,
            )
        )
    return {
        "tokenizer": plan.encoding.vocabulary.digest,
        "options": f"({', '.join(options)})",
        "sources": " ".join(each.fingerprint() for each in (corpus, corpus.held_out) if each),
        "delimiter": delimiter.digest_text if delimiter else "None",
    }


def _digest(inputs: dict[str, str]) -> str:
    entries = ", ".join(f"{name!a}: {text!a}" for name, text in inputs.items())
    return hashlib.sha256(f"{{{entries}}}".encode()).hexdigest()
