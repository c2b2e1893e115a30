"""Finding the tensors that have a row for each token id.

Such a tensor is recognised by its name, and by an axis as long as the vocabulary. Neither is
enough, since models invent names and another dimension may equal the vocabulary's by chance. If
the name and the shape leave a doubt, the model is refused.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from toktui.engine.base.errors import ToktuiError
from toktui.engine.formats.model import settings
from toktui.engine.formats.model.weights import Tensor, WeightFile

Side = Literal["input", "output", "both"]

BY_HAND = "Export with --format hf and --format id-map, and adapt the model yourself."

_INPUT = re.compile(
    r"(.+\.)?(embed_tokens|wte|embed_in|word_embeddings|tok_embeddings|shared|embeddings?)\.weight"
)
_LONGER_INPUT = re.compile(r"(.+\.)?(input|token|word)_embed\w*\.weight")
_OUTPUT = re.compile(
    r"(.+\.)?(lm_head(\.decoder|\.linear)?|embed_out|output_layer|proj_out|shared_head\.head)"
    r"\.(weight|bias)|output\.(weight|bias)|final_logits_bias"
)
# Gemma's second table of embeddings has a size of its own, `vocab_size_per_layer_input`.
_PER_LAYER = re.compile(r"(.+\.)?embed_tokens_per_layer\.weight")
_OTHER_TABLE = re.compile(r"(.+\.)?(value_embed\w*(\.\d+)?\.weight|tid2eid)")
# The tensors of ordinary layers and of positions, whose axes have nothing to do with token ids.
_UNRELATED = re.compile(
    r"(.+\.)?(wpe|(\w+_)?pos(itions?)?(_\w+)?|\w*norm|ln_\w+|inv_freq)(\.weight|\.bias)?"
    r"|.+\.\d+\.(.+\.)?(\w*proj\w*|\w*fc\d?|c_attn|w\d|w[io](_\d)?|dense\w*|conv1d|\w*_linear"
    r"|query|key|value|query_key_value|Wqkv|att(n|ention))(\.weight|\.bias)?"
)
_POSITIONS = re.compile("position|context|ctx|len|window")


@dataclass(frozen=True)
class IdTensor:
    """How one tensor depends on the vocabulary."""

    axis: int
    """The axis that has a place for each id."""
    side: Side
    """Whether the model uses the tensor to read tokens or to predict them."""


@dataclass(frozen=True)
class Embeddings:
    """A model's tensors that have a row for each token id, and the number of those rows."""

    rows: int
    tables: dict[str, IdTensor]
    """The tensors to rewrite, by name."""

    @property
    def has_per_layer_table(self) -> bool:
        return any(map(_PER_LAYER.fullmatch, self.tables))


class _Doubt(Exception):
    """It is not clear which tensors have a row for each id."""


def find_embeddings(
    files: Sequence[WeightFile], config: settings.Json, model: str, tokenizer_size: int = 0
) -> Embeddings:
    """Find the tensors that have a row for each id. If unsure, raise an error that names `model`.

    With `tokenizer_size`, it also refuses a tensor that has a row for each token, but lacks the
    padding that the embeddings have.
    """
    try:
        return _find(files, config, tokenizer_size)
    except _Doubt as doubt:
        raise ToktuiError(f"Cannot identify the embeddings of {model}: {doubt}.", BY_HAND) from None


def check_module(file: WeightFile, rows: int, name: str) -> None:
    """Refuse a weights file outside the main model if one of its tensors has a row for each id.

    Such a file, as for a layer of sentence-transformers, is copied unchanged.
    """
    for tensor in file.tensors:
        if rows in tensor.shape:
            cause = f"{tensor.name} in {name} has {rows:,} rows or columns, one for each id."
            raise ToktuiError(f"{cause} toktui adapts only the model's own weights.", BY_HAND)


def _find(files: Sequence[WeightFile], config: settings.Json, tokenizer_size: int) -> Embeddings:
    tensors = [tensor for file in files for tensor in file.tensors]
    matrices = [t for t in tensors if len(t.shape) == 2 and t.name.endswith("weight")]
    inputs = [t for t in matrices if _INPUT.fullmatch(t.name)]
    outputs = [t for t in matrices if _OUTPUT.fullmatch(t.name)]
    is_tied = settings.is_tied(config)
    if not (first := next(iter(inputs + outputs * is_tied), None)):
        raise _Doubt("no tensor has a name such as embed_tokens.weight or wte.weight")
    rows = first.shape[0]
    if (declared := settings.declared_rows(config)) and rows not in declared:
        raise _Doubt(f"{first.name} has {rows:,} rows, which is not its vocab_size")
    for tensor in matrices if not inputs else ():  # a tied model may store only its output matrix
        if _LONGER_INPUT.fullmatch(tensor.name) and tensor.shape[0] > rows:
            raise _Doubt(f"{tensor.name} has more rows than the {rows:,} of {first.name}")

    tables = {}
    for file in files:
        for tensor in file.tensors:
            if side := _side_by_name(tensor):
                axis = _axis_by_name(tensor, rows)
                tables[tensor.name] = IdTensor(axis, side if outputs and not is_tied else "both")
            elif rows in tensor.shape and _is_table_by_shape(tensor, rows, config):
                _check_holds_no_ids(file, tensor, rows)
                tables[tensor.name] = IdTensor(tensor.shape.index(rows), "both")
            elif tokenizer_size in filter(None, tensor.shape) and _is_table_by_shape(
                tensor, tokenizer_size, config
            ):
                size = f"{tokenizer_size:,} rows or columns, as many as there are tokens"
                raise _Doubt(f"{tensor.name} has {size}, but the embeddings have {rows:,}")
    return Embeddings(rows, tables)


def _side_by_name(tensor: Tensor) -> Side | None:
    name = tensor.name
    if _OUTPUT.fullmatch(name):
        return "output"
    is_input = any(pattern.fullmatch(name) for pattern in (_INPUT, _PER_LAYER, _OTHER_TABLE))
    return "input" if is_input and len(tensor.shape) == 2 else None


def _axis_by_name(tensor: Tensor, rows: int) -> int:
    axis = len(tensor.shape) - 1 if tensor.name.endswith("bias") else 0  # a bias may be one row
    length = tensor.shape[axis] if tensor.shape else 0
    if length != rows and not (length > rows and _PER_LAYER.fullmatch(tensor.name)):
        shape = f"{tensor.dtype} of shape {list(tensor.shape)}"
        raise _Doubt(f"{tensor.name} is {shape}, but there are {rows:,} ids")
    return axis


def _is_table_by_shape(tensor: Tensor, rows: int, config: settings.Json) -> bool:
    """Whether an axis of length `rows` stands for ids, in a tensor whose name does not say so."""
    sizes = list(settings.other_sizes(config))
    if _UNRELATED.fullmatch(tensor.name):
        # Accept the length if the model's other sizes explain it. A layer may fuse up to four
        # matrices, or have a row for each dimension of each head. Some tables of positions have two
        # spare rows.
        factors = {1, 2, 3, 4, *(size for name, size in sizes if name.endswith("head_dim"))}
        if any(rows in (size * factor, size + 2) for _, size in sizes for factor in factors):
            return False
    elif tensor.shape.count(rows) == 1:
        widths = [size for name, size in sizes if not _POSITIONS.search(name)]
        if not any(rows in (width, 2 * width) for width in widths):
            return True
    raise _Doubt(f"{tensor.name} has {rows:,} rows or columns, which may or may not stand for ids")


def _check_holds_no_ids(file: WeightFile, tensor: Tensor, rows: int) -> None:
    """Refuse a tensor whose values may be ids, since moving its rows would not renumber them."""
    if not tensor.is_float and tensor.item_bytes > 1:
        values = file.map()[tensor.name].view(f"<i{tensor.item_bytes}")
        if rows // 2 <= values.max(initial=0) < rows:
            raise _Doubt(f"{tensor.name} has a row for each id, and its values may be ids too")
