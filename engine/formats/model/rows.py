"""Builds a model's embedding rows for a new tokenizer from the rows of its old one.

A new token's pieces are the old tokens that spell it. Its row is a weighted mean of theirs.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from toktui.engine.base.context import Context
from toktui.engine.formats.model.embeddings import IdTensor, Side
from toktui.engine.formats.model.weights import Array, Tensor, WeightFile, to_bits, to_floats
from toktui.engine.tokenizer.ancestry import old_ids, spellings_by_id
from toktui.engine.tokenizer.vocabulary import Vocabulary

_ROWS_AT_ONCE = 4096
_WIDEST_ALIGNMENT = 128


@dataclass(frozen=True)
class RowPlan:
    """How each row of the new embeddings is made from the old rows."""

    pieces: Sequence[Sequence[int]]
    """For each new row, the old rows to make it from. With none, it is the mean of all tokens."""
    new_ids: Mapping[int, int]
    """The new id for each old id that is kept."""
    used: int
    """How many of the new rows are in use. The rest are padding."""
    old_lengths: Sequence[int]
    """The length of each old token in bytes."""

    def apply(self, file: WeightFile, tensor: Tensor, table: IdTensor, context: Context) -> Array:
        """Build the new tensor, as raw bits. A row with a single piece is copied exactly."""

        def old_rows() -> Array:
            """Memory-map the old tensor again, so that rows that were read earlier are freed."""
            context.check()
            return np.moveaxis(file.map()[tensor.name], table.axis, 0)

        new = np.empty((len(self.pieces), *old_rows().shape[1:]), f"<u{tensor.item_bytes}")
        if tensor.is_float:
            self._mix(old_rows(), new, tensor.dtype, table.side, context)
            copied = [(row, old[0]) for row, old in enumerate(self.pieces) if len(old) == 1]
        else:  # integers, such as expert numbers, cannot be averaged, so take the last piece's
            copied = [(row, old[-1] if old else 0) for row, old in enumerate(self.pieces)]
        for start in range(0, len(copied), _ROWS_AT_ONCE):
            targets, sources = np.array(copied[start : start + _ROWS_AT_ONCE]).T
            new[targets] = old_rows()[sources]
        return np.ascontiguousarray(np.moveaxis(new, 0, table.axis))

    def _mix(self, old: Array, new: Array, dtype: str, side: Side, context: Context) -> None:
        """Fill the rows that are made from no old row, or from several."""
        if unspelled := [row for row, pieces in enumerate(self.pieces) if not pieces]:
            new[unspelled] = to_bits(_mean(old[: len(self.old_lengths)], dtype), dtype)
        for row, pieces in enumerate(self.pieces):
            if len(pieces) > 1:
                context.check()
                weights = piece_weights([self.old_lengths[piece] for piece in pieces], side)
                new[row] = to_bits(np.tensordot(weights, to_floats(old[pieces], dtype), 1), dtype)


def keeps_ids(ours: Vocabulary, theirs: Vocabulary) -> bool:
    """Whether every token of the model's tokenizer, `theirs`, has the same id in `ours`."""
    pairs = zip(spellings_by_id(theirs), spellings_by_id(ours), strict=False)
    return ours.size >= theirs.size and all(old in (None, new) for old, new in pairs)


def plan_rows(
    ours: Vocabulary, theirs: Vocabulary, old_rows: int, needed: Collection[int], pad_to: int
) -> RowPlan:
    """Plan the rows for the new tokenizer, `ours`, from those of the model's own, `theirs`.

    `needed` are the old ids that the model's settings name. Their rows stay, even without a token.
    """
    spellings = old_ids(ours, theirs)
    new_ids = {ids[0]: new for new, ids in reversed(list(enumerate(spellings))) if len(ids) == 1}
    # A few models have an added token without a row, such as a placeholder for an image.
    pieces = [ids if max(ids, default=0) < old_rows else [] for ids in spellings]
    old_tokens = spellings_by_id(theirs)
    for old in sorted(set(needed) - new_ids.keys()):
        if old < old_rows and (old >= len(theirs.tokens) or theirs.tokens[old] is None):
            new_ids[old] = len(pieces)
            pieces.append([old])

    used, is_only_extended = len(pieces), keeps_ids(ours, theirs)
    rows = _padded_rows(used, pad_to, theirs.size, old_rows, is_only_extended)
    pieces += [[]] * (rows - used)
    if is_only_extended:  # padding and unused ids stay where they are
        tokens = dict(enumerate(spellings_by_id(ours)))
        for row in range(min(rows, old_rows)):
            if not pieces[row] and tokens.get(row) is None:
                pieces[row] = [row]
    new_ids |= _ids_past_the_end(needed, max(old_rows, theirs.size), rows)
    return RowPlan(pieces, new_ids, used, [len(token or b"") for token in old_tokens])


def _ids_past_the_end(needed: Collection[int], old_end: int, new_end: int) -> dict[int, int]:
    """Renumber the ids in the settings that lie past the vocabulary, such as an image's marker.

    They keep their distance from the end of the vocabulary. Otherwise a new token could get such
    an id, and the model would take it for an image. Ids that stay far beyond the end do not move.
    """
    past = [old for old in needed if old >= old_end]
    if not past or min(past) > max(old_end, new_end - 1):
        return {}
    return {old: old - old_end + new_end for old in past}


def _padded_rows(rows: int, pad_to: int, old_size: int, old_rows: int, is_extension: bool) -> int:
    """Round the number of rows up to a multiple of `pad_to`.

    Without `pad_to`, a matrix is padded only if it had spare rows before. If tokens were added and
    they fit in those rows, it keeps its size. In other cases, the new size is a multiple of the
    largest power of two, up to 128, that divides the old size.
    """
    if not pad_to and old_rows > old_size:
        if is_extension and rows <= old_rows:
            return old_rows
        pad_to = math.gcd(old_rows, _WIDEST_ALIGNMENT)
    return rows + -rows % (pad_to or 1)


def piece_weights(lengths: Sequence[int], side: Side) -> Array:
    """How much of each piece's row goes into a new one. docs/adapting.md has the measurements.

    What follows a token depends most on its end, so on the input side each piece counts twice as
    much as the one before. The weights add up to 1, so a new token's logit lies among those of its
    pieces, and greedy decoding does not prefer it to an old token.
    """
    if side == "input":
        weights = 0.5 ** np.arange(len(lengths))[::-1]
    else:
        weights = np.array(lengths) if side == "output" else np.ones(len(lengths))
    return weights / weights.sum()


def _mean(bits: Array, dtype: str) -> Array:
    """The mean of the rows, for a token with no pieces.

    A row of zeros would not do, because in some models a logit of 0 beats every other token.
    """
    starts = range(0, len(bits), _ROWS_AT_ONCE)
    blocks = (to_floats(bits[start : start + _ROWS_AT_ONCE], dtype) for start in starts)
    return sum(block.sum(0, np.float64) for block in blocks) / len(bits)
