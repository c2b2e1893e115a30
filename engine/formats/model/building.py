"""Writing the adapted model into an empty folder. The original is only read.

The folder gets the new tokenizer, the rewritten weights, and copies of the files that
`contents.sort_files` keeps. In the copies, token ids and the chat template are brought up to date.

Throughout, `ours` is the new tokenizer and `theirs` is the model's original one.
"""

import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError, explain_os_error
from toktui.engine.base.units import format_bytes
from toktui.engine.formats import hf
from toktui.engine.formats.base import ExportSettings
from toktui.engine.formats.model import origin, refusals, settings
from toktui.engine.formats.model.contents import Contents, sort_files
from toktui.engine.formats.model.embeddings import Embeddings, check_module, find_embeddings
from toktui.engine.formats.model.origin import OriginalModel
from toktui.engine.formats.model.rows import RowPlan, keeps_ids, plan_rows
from toktui.engine.formats.model.settings import Json
from toktui.engine.formats.model.weights import WeightFile
from toktui.engine.formats.parsing import MAX_ID, DamagedError, read_json
from toktui.engine.hub import model_files
from toktui.engine.hub.model_files import CONFIG
from toktui.engine.tokenizer.vocabulary import Vocabulary

_COPY_BYTES = 8 << 20


def build(out: Path, vocabulary: Vocabulary, chosen: ExportSettings, context: Context) -> None:
    if not 0 <= chosen.pad_to <= MAX_ID:
        raise UsageError(f"--pad-to {chosen.pad_to:,} is too large.", "Try 64 or 128.", "pad_to")
    model = origin.open_model(origin.model_name(vocabulary, chosen), context)
    files = settings.read_settings(model.folder)
    theirs = origin.read_tokenizer(model.folder, vocabulary, context)
    origin.check_ancestor(theirs, vocabulary, model.name)
    ours = origin.with_settings_of(theirs, vocabulary)
    lineage = ours.lineage
    adds_tokens = lineage is not None and ours.size > len(lineage.kept)
    refusals.check_settings(files, model.name, adds_tokens=adds_tokens)
    refusals.check_split(files[CONFIG], ours, theirs, model.name)
    if not keeps_ids(ours, theirs):
        allowed = chosen.untested_model
        refusals.check_prunable(files[CONFIG], model.name, context, allow_untested=allowed)
    contents = sort_files(model)
    model.fetch([*contents.copied, *contents.weights], show_progress=True)

    weights, embeddings = _open_weights(model, contents, files[CONFIG], theirs.size)
    files = {**_other_json(model, contents), **files}
    needed = {old for file, content in files.items() for old in settings.needed_ids(content, file)}
    plan = plan_rows(ours, theirs, embeddings.rows, needed, chosen.pad_to)
    refusals.check_plan(plan, files, theirs, embeddings.rows, model.name)

    _write_kept_files(out, model, contents, weights, embeddings, plan, context)
    _write_index(out, model, weights)
    adapted = _adapted_settings(files, ours, theirs, embeddings, plan)
    for file, content in adapted.items():
        if content != files[file] or file == CONFIG:
            _write_json(out / file, content)
    if ours.chat_template and ours.chat_template != theirs.chat_template:
        _write_template(out, ours.chat_template)
    for file, data in hf.files(ours).items():
        (out / file).write_bytes(data)
    _report(model, contents, files[CONFIG], context)


def check_before_training(untrained: Vocabulary, context: Context) -> None:
    """Raise now any error that would stop the export after training. No weights are downloaded."""
    model = origin.open_model(origin.model_name(untrained, ExportSettings()), context)
    files = settings.read_settings(model.folder)
    refusals.check_settings(files, model.name, adds_tokens=True)
    theirs = origin.read_tokenizer(model.folder, untrained, context)
    refusals.check_split(files[CONFIG], untrained, theirs, model.name)
    if (lineage := untrained.lineage) and lineage.dropped:
        refusals.check_prunable(files[CONFIG], model.name, context, allow_untested=False)
    contents = sort_files(model)
    if not model.hub:
        _open_weights(model, contents, files[CONFIG])


def _open_weights(
    model: OriginalModel, contents: Contents, config: Json, tokenizer_size: int = 0
) -> tuple[list[WeightFile], Embeddings]:
    weights = [WeightFile.open(model.folder / name) for name in contents.weights]
    embeddings = find_embeddings(weights, config, model.name, tokenizer_size)
    for name in contents.copied:
        if name.endswith(".safetensors"):
            check_module(WeightFile.open(model.folder / name), embeddings.rows, name)
    return weights, embeddings


def _other_json(model: OriginalModel, contents: Contents) -> dict[str, Json]:
    """Parse the copied JSON files, by name, since any of them may hold token ids to renumber."""
    found = {}
    for name in contents.copied:
        # A processor's second tokenizer has ids of its own.
        if name.endswith(".json") and "_tokenizer/" not in name:
            with suppress(DamagedError):
                found[name] = read_json(model.folder / name)
    return found


def _adapted_settings(
    files: Mapping[str, Json],
    ours: Vocabulary,
    theirs: Vocabulary,
    embeddings: Embeddings,
    plan: RowPlan,
) -> dict[str, Json]:
    adapted = {file: settings.renumbered(each, file, plan.new_ids) for file, each in files.items()}
    for file in adapted.keys() & {CONFIG, model_files.GENERATION_CONFIG}:
        adapted[file] = settings.with_roles(adapted[file], _changed_roles(ours, theirs))
    config, rows = adapted[CONFIG], len(plan.pieces)
    settings.set_sizes(config, rows=(embeddings.rows, rows), ids=(theirs.size, plan.used))
    if embeddings.has_per_layer_table:
        settings.text_sections(config)[-1]["vocab_size_per_layer_input"] = rows
    return adapted


def _changed_roles(ours: Vocabulary, theirs: Vocabulary) -> dict[str, int]:
    """The ids of those of bos, eos and pad that are other tokens than in the original model."""
    return {
        role: ours.named[text]
        for role, text in ours.roles.items()
        if text != theirs.roles.get(role) and role in ("bos", "eos", "pad") and text in ours.named
    }


def _write_template(out: Path, template: str) -> None:
    """Put a changed chat template wherever the copied files hold the old one."""
    if (out / model_files.TEMPLATE).exists() or any(out.glob(model_files.NAMED_TEMPLATES)):
        (out / model_files.TEMPLATE).write_bytes(template.encode())
    for path in (out / model_files.PROCESSOR_TEMPLATE, out / model_files.PROCESSOR_CONFIG):
        if path.exists() and "chat_template" in (content := read_json(path)):
            _write_json(path, {**content, "chat_template": template})


def _write_kept_files(
    out: Path,
    model: OriginalModel,
    contents: Contents,
    weights: Sequence[WeightFile],
    embeddings: Embeddings,
    plan: RowPlan,
    context: Context,
) -> None:
    """Copy every file that is kept, and rewrite the weights one file at a time."""
    names = [*contents.weights, *contents.copied]
    total = sum(model.sizes[name] or 0 for name in names)
    tables = {
        file.path.name: [tensor for tensor in file.tensors if tensor.name in embeddings.tables]
        for file in weights
    }
    old_bytes = sum(tensor.bytes for tensors in tables.values() for tensor in tensors)
    need = total - old_bytes + old_bytes * len(plan.pieces) // embeddings.rows
    if need > (free := shutil.disk_usage(out).free):
        cause = f"The model takes {format_bytes(need)}, and the disk has {format_bytes(free)}."
        raise ToktuiError(cause, "Free some space, or choose another disk.")

    context.enter("writing")
    rewritten = {file.path.name: file for file in weights if tables[file.path.name]}
    done = 0
    for name in names:
        context.report(done, total)
        if file := rewritten.get(name):
            new = {
                tensor.name: plan.apply(file, tensor, embeddings.tables[tensor.name], context)
                for tensor in tables[name]
            }
            file.write(out / name, new)
            del new
        else:
            _copy(model.folder / name, out / name, context, done, total)
        done += model.sizes[name] or 0


def _copy(source: Path, target: Path, context: Context, done: int, total: int) -> None:
    try:
        reader = source.open("rb")
    except OSError as error:
        raise explain_os_error(error, "read", source) from error
    target.parent.mkdir(parents=True, exist_ok=True)
    with reader, target.open("wb") as writer:
        while block := reader.read(_COPY_BYTES):
            context.check()
            done += writer.write(block)
            context.report(done, total)


def _write_index(out: Path, model: OriginalModel, old: Sequence[WeightFile]) -> None:
    """Write the index of sharded weights. Each tensor stays in its file, so only totals change."""
    if old[0].path.name == model_files.WEIGHTS:
        return
    index = read_json(model.folder / model_files.WEIGHTS_INDEX)
    new = [WeightFile.open(out / file.path.name) for file in old]
    stored = index.get("metadata")
    totals = {
        **(stored if isinstance(stored, dict) else {}),
        "total_size": sum(file.bytes for file in new),
    }
    if type(totals.get("total_parameters")) is int:
        totals["total_parameters"] += sum(f.values for f in new) - sum(f.values for f in old)
    _write_json(out / model_files.WEIGHTS_INDEX, {**index, "metadata": totals})


def _write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _report(model: OriginalModel, contents: Contents, config: Json, context: Context) -> None:
    if contents.left:
        context.note(f"Left out of the export: {contents.describe_left()}.")
    if config.get("auto_map"):
        context.warn(
            f"{model.name} names code of its own, which is neither run nor copied. "
            "If transformers lacks its architecture, copy its .py files to the export."
        )
    if model.hub and not model.hub.is_listed:
        context.warn(
            f"The hub could not be asked which files {model.name} has, so the export has only "
            "those that were cached. Export it again online for its licence and any others."
        )
