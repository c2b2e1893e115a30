"""The base model with this tokenizer, and embeddings to match, as a folder for transformers."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.units import plural
from toktui.engine.formats import hf, llama_cpp
from toktui.engine.formats.base import ExportSettings, Format, Verification
from toktui.engine.formats.model import origin
from toktui.engine.formats.model.settings import INDEX_FILE, SINGLE_FILE
from toktui.engine.tokenizer.ancestry import lineage_of
from toktui.engine.tokenizer.vocabulary import Vocabulary


def _require_extra() -> None:
    if missing := [name for name in ("safetensors", "numpy") if not find_spec(name)]:
        cause = f"The model format needs {' and '.join(missing)}."
        raise ToktuiError(cause, "Install the extra: pip install 'toktui[model]'")


def _check_ready(vocabulary: Vocabulary, context: Context) -> None:
    _require_extra()
    from toktui.engine.formats.model.building import check_model  # NumPy is slow to import

    try:
        check_model(origin.model_name(vocabulary, ExportSettings()), context.muted())
    except ToktuiError as error:
        if "--model" not in error.remedy:
            raise
        remedy = (  # train has no --model
            "Extend the model's folder or hf:OWNER/NAME. Or leave out --export model, and then run "
            "`toktui export --format model --model DIR`."
        )
        raise UsageError(error.cause, remedy, "export") from error


def _build(folder: Path, vocabulary: Vocabulary, chosen: ExportSettings, context: Context) -> None:
    _require_extra()
    from toktui.engine.formats.model.building import build  # NumPy is slow to import

    build(folder, vocabulary, chosen, context)


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    from toktui.engine.formats.model.checking import verify

    return verify(files[0].parent, vocabulary, texts)


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if lineage_of(vocabulary) is None:
        return "it adapts a base model, and this tokenizer is neither extended nor pruned"
    return hf.FORMAT.obstacle(vocabulary)


def _caveat(vocabulary: Vocabulary) -> str:
    return f"{_what_changes(vocabulary)} {llama_cpp.advice(vocabulary)}".strip()


def _what_changes(vocabulary: Vocabulary) -> str:
    lineage = lineage_of(vocabulary)
    assert lineage
    if not (new := vocabulary.size - len(lineage.kept)):
        return "Text that used a pruned token is now spelled in pieces, which the model knows less."
    return (
        f"The {plural(new, 'new token')} will need further training. Each row only starts from "
        "those of its pieces, and until it is trained, the model does worse on text that uses it."
    )


def _warnings(vocabulary: Vocabulary, folder: Path) -> Iterator[str]:
    yield from hf.FORMAT.warnings(vocabulary, folder)
    if (folder / SINGLE_FILE).exists() and (folder / INDEX_FILE).exists():
        yield (
            f"{folder} also holds an earlier model's weights, and transformers loads {SINGLE_FILE} "
            "in preference to shards. Remove the earlier files."
        )


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
from transformers import AutoModelForCausalLM, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained({str(path)!r})
model = AutoModelForCausalLM.from_pretrained({str(path)!r})"""


FORMAT = Format(
    name="model",
    readers="transformers: the base model, with this tokenizer and embeddings to match",
    default_name="model",
    build=_build,
    inputs=origin.local_files,
    check_ready=_check_ready,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
    caveat=_caveat,
    warnings=_warnings,
)
