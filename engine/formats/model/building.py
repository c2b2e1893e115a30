"""Writing the adapted model, one shard at a time. The original is only read."""

import json
import math
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.progress import Progress
from toktui.engine.base.units import format_bytes
from toktui.engine.formats import hf
from toktui.engine.formats.base import MAX_ID, ExportSettings, read_json
from toktui.engine.formats.model import origin, settings
from toktui.engine.formats.model.embeddings import Embeddings, RowPlan, find_embeddings
from toktui.engine.formats.model.settings import CONFIG_FILE, INDEX_FILE, SINGLE_FILE, Settings
from toktui.engine.formats.model.shards import (
    QuantisedError,
    Shard,
    Tensor,
    shard_paths,
)
from toktui.engine.hub import HUB_PREFIX, models
from toktui.engine.tokenizer.ancestry import lineage_of, old_ids, spellings_by_id
from toktui.engine.tokenizer.vocabulary import Vocabulary

_COPIED = ("LICENSE*", "NOTICE*", "*processor_config.json")
_COPY_BYTES = 8 << 20
_WIDEST_ALIGNMENT = 128


def build(out: Path, vocabulary: Vocabulary, chosen: ExportSettings, context: Context) -> None:
    if not 0 <= chosen.pad_to <= MAX_ID:
        raise UsageError(f"--pad-to {chosen.pad_to:,} is too large.", "Try 64 or 128.", "pad_to")
    name = origin.model_name(vocabulary, chosen)
    folder = origin.find_folder(name, context)
    files = settings.read_settings(folder)
    _check_config(files[CONFIG_FILE], name, context)
    theirs = origin.read_tokenizer(folder, vocabulary, context)
    origin.check_ancestor(theirs, vocabulary, name)
    _warn_of_timestamps(files, vocabulary, name, context)
    if name.startswith(HUB_PREFIX):  # only now, since the weights may take an hour
        folder = models.fetch_weights(name, context)

    shards = [Shard.open(path) for path in shard_paths(folder)]
    embeddings = find_embeddings(shards, files[CONFIG_FILE], name)
    plan = _plan_rows(vocabulary, theirs, embeddings.rows, files, chosen.pad_to, name)
    rows = (embeddings.rows, len(plan.pieces))
    for file, content in files.items():
        moved = settings.renumbered(content, plan.new_ids, rows)
        _write_json(out / file, settings.with_roles(moved, _changed_roles(vocabulary, theirs)))
    for file, data in hf.files(origin.with_settings_of(theirs, vocabulary)).items():
        (out / file).write_bytes(data)
    for other in (file for glob in _COPIED for file in folder.glob(glob) if file.is_file()):
        shutil.copyfile(other, out / other.name)
    _Writer(shards, embeddings, plan, context).write(out)
    if shards[0].path.name != SINGLE_FILE:
        _write_index(folder, out, shards)


def check_model(name: str, context: Context) -> None:
    """Raise what shows without the new tokenizer, and without downloading any weights."""
    folder = origin.find_folder(name, context)
    config = read_json(folder / CONFIG_FILE)
    _check_config(config, name, context)
    if not name.startswith(HUB_PREFIX):
        find_embeddings([Shard.open(path) for path in shard_paths(folder)], config, name)


def _check_config(config: Settings, name: str, context: Context) -> None:
    for key in ("quantization_config", "quantization", "compression_config"):
        if config.get(key):
            raise QuantisedError(name, f"its {CONFIG_FILE} has a {key}")
    if config.get("auto_map"):
        context.warn(
            f"{name} names code of its own, which is neither run nor copied. "
            "If transformers lacks its architecture, copy its .py files to the export."
        )


def _warn_of_timestamps(
    files: Mapping[str, Settings], vocabulary: Vocabulary, name: str, context: Context
) -> None:
    lineage = lineage_of(vocabulary)
    has_new_ids = lineage and vocabulary.size > len(lineage.kept)
    if has_new_ids and any(content.get("no_timestamps_token_id") for content in files.values()):
        context.warn(
            f"transformers takes every id of {name} after its no_timestamps_token_id for a "
            "timestamp, and so the new tokens too. Decode with code of your own."
        )


def _plan_rows(
    ours: Vocabulary,
    theirs: Vocabulary,
    old_rows: int,
    files: Mapping[str, Settings],
    pad_to: int,
    name: str,
) -> RowPlan:
    if len(theirs.tokens) > old_rows:
        cause = f"The tokenizer of {name} has {theirs.size:,} ids, but its embeddings {old_rows:,}."
        raise ToktuiError(cause, "Give a model whose weights go with its tokenizer.")
    # A few models have an added token without a row.
    pieces = [ids if max(ids, default=0) < old_rows else [] for ids in old_ids(ours, theirs)]
    new_ids = {ids[0]: new for new, ids in reversed(list(enumerate(pieces))) if len(ids) == 1}
    is_only_extended = all(new == old for old, new in new_ids.items())
    is_only_extended &= ours.size >= theirs.size

    needed = {
        i: key for content in files.values() for i, key in settings.needed_ids(content).items()
    }
    for old in sorted(needed.keys() - new_ids.keys()):
        if old < len(theirs.tokens) and theirs.tokens[old] is not None:
            raise ToktuiError(
                f"{name} has the id {old} as its {needed[old]}, and that token was pruned.",
                f"Prune {name} itself, which keeps the tokens that its configuration names.",
            )
        if old < old_rows:  # a row without a token, which goes after the tokens' rows
            new_ids[old] = len(pieces)
            pieces.append([old])

    rows = _padded_rows(len(pieces), pad_to, theirs.size, old_rows, is_only_extended)
    pieces += [[]] * (rows - len(pieces))
    if is_only_extended:  # padding and unused ids stay where they are
        tokens = dict(enumerate(spellings_by_id(ours)))
        for row in range(min(rows, old_rows)):
            if not pieces[row] and tokens.get(row) is None:
                pieces[row] = [row]
    return RowPlan(pieces, new_ids, [len(token or b"") for token in spellings_by_id(theirs)])


def _padded_rows(rows: int, pad_to: int, old_size: int, old_rows: int, is_extension: bool) -> int:
    """Unless asked otherwise, a padded matrix keeps its size if it can, and else its alignment."""
    if not pad_to and old_rows > old_size:
        if is_extension and rows <= old_rows:
            return old_rows
        pad_to = math.gcd(old_rows, _WIDEST_ALIGNMENT)
    return rows + -rows % (pad_to or 1)


def _changed_roles(ours: Vocabulary, theirs: Vocabulary) -> dict[str, int]:
    """The ids of the roles that `--bos`, `--eos` or `--pad` gave to other tokens."""
    return {
        role: ours.named[text]
        for role, text in ours.roles.items()
        if text != theirs.roles.get(role) and role in ("bos", "eos", "pad") and text in ours.named
    }


@dataclass
class _Writer:
    shards: Sequence[Shard]
    embeddings: Embeddings
    plan: RowPlan
    context: Context
    done: int = 0

    def write(self, out: Path) -> None:
        total = sum(shard.path.stat().st_size for shard in self.shards)
        self._check_space(out, total)
        self.context.enter("writing")
        began = time.monotonic()
        self.context.step = lambda: Progress(
            phase="writing", done=self.done, total=total, phase_seconds=time.monotonic() - began
        )
        for shard in self.shards:
            if self._tensors_in(shard):
                self._rewrite(shard, out / shard.path.name)
            else:
                self._copy(shard.path, out / shard.path.name)

    def _tensors_in(self, shard: Shard) -> list[Tensor]:
        return [tensor for tensor in shard.tensors if tensor.name in self.embeddings.sides]

    def _check_space(self, out: Path, total: int) -> None:
        old = sum(tensor.bytes for shard in self.shards for tensor in self._tensors_in(shard))
        need = total - old + old * len(self.plan.pieces) // self.embeddings.rows
        if need > (free := shutil.disk_usage(out).free):
            cause = f"The model takes {format_bytes(need)}, and the disk has {format_bytes(free)}."
            raise ToktuiError(cause, "Free some space, or choose another disk.")

    def _rewrite(self, shard: Shard, target: Path) -> None:
        sides = self.embeddings.sides
        replacements = {
            tensor.name: self.plan.apply(shard, tensor, sides[tensor.name], self.context)
            for tensor in self._tensors_in(shard)
        }
        shard.write(target, replacements)
        self.done += shard.path.stat().st_size

    def _copy(self, source: Path, target: Path) -> None:
        with source.open("rb") as reader, target.open("wb") as writer:
            while block := reader.read(_COPY_BYTES):
                self.context.check()
                self.done += writer.write(block)


def _write_index(folder: Path, out: Path, old: Sequence[Shard]) -> None:
    """The same files hold the same tensors, so only the totals change."""
    index = read_json(folder / INDEX_FILE)
    new = [Shard.open(out / shard.path.name) for shard in old]
    stored = index.get("metadata")
    totals = {
        **(stored if isinstance(stored, dict) else {}),
        "total_size": sum(s.bytes for s in new),
    }
    if type(totals.get("total_parameters")) is int:
        totals["total_parameters"] += sum(s.values for s in new) - sum(s.values for s in old)
    _write_json(out / INDEX_FILE, {**index, "metadata": totals})


def _write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
