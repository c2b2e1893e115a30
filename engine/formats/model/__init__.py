"""The `model` format: a language model adapted to an extended or pruned tokenizer.

The export is a folder for transformers. It holds the original model with the new tokenizer, and
with embeddings that have a row for each of the new ids.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.units import plural
from toktui.engine.formats import hf, llama_cpp
from toktui.engine.formats.base import ExportSettings, Format, Verification
from toktui.engine.formats.hf.checking import warnings_on_tokens
from toktui.engine.formats.hf.settings import model_config
from toktui.engine.formats.model import origin
from toktui.engine.formats.model.contents import earlier_model_files
from toktui.engine.formats.model.model_types import UntestedModelError
from toktui.engine.tokenizer.vocabulary import Vocabulary


def _require_extra() -> None:
    if missing := [name for name in ("safetensors", "numpy") if not find_spec(name)]:
        cause = f"The model format needs {' and '.join(missing)}."
        raise ToktuiError(cause, "Install the extra: pip install 'toktui[model]'")


def _check_ready(vocabulary: Vocabulary, context: Context) -> None:
    _require_extra()
    from toktui.engine.formats.model.building import check_before_training  # imports NumPy

    # `train` has none of the options of this format, so its remedies differ from `export`'s.
    later = "leave out --export model, and then run `toktui export --format model"
    try:
        check_before_training(vocabulary, context.muted())
    except origin.NoModelError as error:
        remedy = f"Extend the model's folder or hf:OWNER/NAME. Or {later} --model DIR`."
        raise UsageError(error.cause, remedy, "export") from error
    except UntestedModelError as error:
        raise UsageError(error.cause, f"To try it, {later} --untested-model`.", "export") from error


def _build(folder: Path, vocabulary: Vocabulary, chosen: ExportSettings, context: Context) -> None:
    _require_extra()
    from toktui.engine.formats.model.building import build  # NumPy is slow to import

    build(folder, vocabulary, chosen, context)


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    from toktui.engine.formats.model.checking import verify

    return verify(min(file.parent for file in files), vocabulary, texts)


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if vocabulary.lineage is None:
        return "it adapts a base model, and this tokenizer is neither extended nor pruned"
    return hf.FORMAT.obstacle(vocabulary)


def _caveat(vocabulary: Vocabulary) -> str:
    return f"{_what_changes(vocabulary)} {llama_cpp.advice(vocabulary)}".strip()


def _what_changes(vocabulary: Vocabulary) -> str:
    lineage = vocabulary.lineage
    assert lineage
    if not (new := vocabulary.size - len(lineage.kept)):
        return "Text that used a pruned token is now spelled in pieces, which the model knows less."
    return (
        f"The {plural(new, 'new token')} will need further training. Each row only starts from "
        "those of its pieces, and until it is trained, the model does worse on text that uses it."
    )


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    if any(path.glob("[0-9]*_Pooling")):  # transformers alone would skip the pooling
        return f"""\
from sentence_transformers import SentenceTransformer
model = SentenceTransformer({str(path)!r})"""
    model_class = _model_class(path)
    return f"""\
from transformers import {", ".join(sorted((model_class, "AutoTokenizer")))}
tokenizer = AutoTokenizer.from_pretrained({str(path)!r})
model = {model_class}.from_pretrained({str(path)!r})"""


def _model_class(folder: Path) -> str:
    """The class that loads the whole model. AutoModelForCausalLM loads only half of a Whisper."""
    config = model_config(folder)
    match config.get("architectures"):
        case [str(name), *_] if name.isidentifier() and not config.get("auto_map"):
            if not name.endswith(("ForCausalLM", "LMHeadModel")):
                return name
    return "AutoModelForCausalLM"


FORMAT = Format(
    name="model",
    readers="transformers",
    holds="the model and this tokenizer",
    default_name="model",
    build=_build,
    inputs=origin.local_files,
    superseded=earlier_model_files,
    check_ready=_check_ready,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
    caveat=_caveat,
    warnings=lambda vocabulary, folder: warnings_on_tokens(vocabulary),
)
