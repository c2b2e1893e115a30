"""Which tensors have a row for each id, and their rows for another tokenizer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.model import settings
from toktui.engine.formats.model.shards import Array, Shard, Tensor, to_bits, to_floats

Side = Literal["input", "output", "tied"]

_INPUT = re.compile(
    r"(.+\.)?(embed_tokens|wte|embed_in|word_embeddings|tok_embeddings|shared|embeddings?)\.weight"
)
_OUTPUT = re.compile(
    r"(.+\.)?(lm_head(\.decoder|\.linear)?|embed_out|output_layer|proj_out|shared_head\.head)"
    r"\.(weight|bias)|output\.(weight|bias)|final_logits_bias"
)
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Embeddings:
    rows: int
    sides: dict[str, Side]
    """The tensors to rewrite, by name."""


def find_embeddings(shards: Sequence[Shard], config: settings.Settings, model: str) -> Embeddings:
    """By their names. Any other tensor of the vocabulary's size is refused, not guessed at."""

    def unidentified(fault: str) -> ToktuiError:
        return ToktuiError(
            f"Cannot identify the embeddings of {model}: {fault}.",
            "Export with --format hf and --format id-map, and move the rows yourself.",
        )

    by_name = {tensor.name: tensor for shard in shards for tensor in shard.tensors}
    tied, declared_rows = settings.is_tied(config), settings.declared_sizes(config)
    inputs = [t for name, t in by_name.items() if _INPUT.fullmatch(name) and len(t.shape) == 2]
    outputs = [t for name, t in by_name.items() if _OUTPUT.fullmatch(name)]
    matrices = [t for t in outputs if t.name.endswith("weight") and len(t.shape) == 2]
    if not (first := next(iter(inputs + matrices * tied), None)):
        raise unidentified("no tensor has a name such as embed_tokens.weight or wte.weight")
    rows = first.shape[0]
    if declared_rows and rows not in declared_rows:
        raise unidentified(f"{first.name} has {rows:,} rows, which is not its vocab_size")
    for tensor in inputs + outputs:
        if tensor.dtype not in ("F64", "F32", "F16", "BF16") or _length(tensor) != rows:
            shape = f"{tensor.dtype} of shape {list(tensor.shape)}"
            raise unidentified(f"{tensor.name} is {shape}, but there are {rows:,} ids")
    sides: dict[str, Side] = {t.name: "input" for t in inputs}
    sides.update({t.name: "output" for t in outputs})
    # In a small model, the width of a numbered layer or another size may equal the vocabulary's.
    is_telling = rows not in settings.other_sizes(config)
    for name in sorted(by_name.keys() - sides.keys()):
        if is_telling and rows in by_name[name].shape and not re.search(r"\.\d+\.", name):
            raise unidentified(f"{name} also has {rows:,} rows or columns")
    return Embeddings(rows, dict.fromkeys(sides, "tied") if tied or not matrices else sides)


def _length(tensor: Tensor) -> int:
    """A bias may be stored as a matrix of one row."""
    return tensor.shape[-1 if tensor.name.endswith("bias") else 0] if tensor.shape else 0


@dataclass(frozen=True)
class RowPlan:
    pieces: Sequence[Sequence[int]]
    """For each new row, the old rows to make it from. With none, it is the mean of the tokens'."""
    new_ids: Mapping[int, int]
    """Where each old row goes that is kept."""
    old_lengths: Sequence[int]
    """The bytes of each old token. Any rows after theirs are padding."""

    def apply(self, shard: Shard, tensor: Tensor, side: Side, context: Context) -> Array:
        """The tensor's new bits. A row that has one source keeps that source's bits."""
        is_bias = tensor.name.endswith("bias")

        def old_rows() -> Array:
            """A fresh map each time, so that the old rows do not pile up in memory."""
            context.check()
            bits = shard.map()[tensor.name]
            return bits.reshape(-1, 1) if is_bias else bits

        new = np.empty((len(self.pieces), *old_rows().shape[1:]), f"<u{tensor.item_bytes}")
        self._mix(old_rows(), new, tensor.dtype, side, context)
        copied = [(row, pieces[0]) for row, pieces in enumerate(self.pieces) if len(pieces) == 1]
        for start in range(0, len(copied), _ROWS_AT_ONCE):
            targets, sources = np.array(copied[start : start + _ROWS_AT_ONCE]).T
            new[targets] = old_rows()[sources]
        return new.reshape(*tensor.shape[:-1], -1) if is_bias else new

    def _mix(self, old: Array, new: Array, dtype: str, side: Side, context: Context) -> None:
        """Fill the rows that have no source, or several."""
        if unspelled := [row for row, pieces in enumerate(self.pieces) if not pieces]:
            new[unspelled] = to_bits(_mean(old[: len(self.old_lengths)], dtype), dtype)
        for row, pieces in enumerate(self.pieces):
            if len(pieces) > 1:
                context.check()
                weights = piece_weights([self.old_lengths[piece] for piece in pieces], side)
                new[row] = to_bits(weights @ to_floats(old[pieces], dtype), dtype)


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
    """A row of zeros would have a logit of 0, which in some models is above every real one."""
    starts = range(0, len(bits), _ROWS_AT_ONCE)
    blocks = (to_floats(bits[start : start + _ROWS_AT_ONCE], dtype) for start in starts)
    return sum(block.sum(0, np.float64) for block in blocks) / len(bits)
