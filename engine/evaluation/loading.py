"""Loading the tokenizers that `eval` and `compare` are given."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError
from toktui.engine.base.files import user_path
from toktui.engine.base.shell import quote
from toktui.engine.evaluation.texts import unique_name
from toktui.engine.formats import detection
from toktui.engine.formats.loader import Candidate
from toktui.engine.hub import BASELINES
from toktui.engine.runs.loaded import Loaded
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.runs.paths import find_run_path
from toktui.engine.sources import ReadOptions, preview
from toktui.engine.tokenizer.ancestry import fingerprint
from toktui.engine.tokenizer.vocabulary import Vocabulary


def by_name(
    tokenizers: Sequence[str | Loaded], earlier: Mapping[str, str | Loaded]
) -> dict[str, str | Loaded]:
    """Return `earlier` with `tokenizers` added, each under its label.

    If two different tokenizers have the same label, the later one gets a numbered name.
    """
    named = dict(earlier)
    for tokenizer in tokenizers:
        label = tokenizer.label if isinstance(tokenizer, Loaded) else tokenizer
        taken = [name for name, other in named.items() if other != tokenizer]
        named[unique_name(label, taken)] = tokenizer
    return named


def load_named(tokenizer: str | Loaded, pattern: str | None, context: Context) -> Loaded:
    """Load a tokenizer. `pattern` is ignored for a built-in one such as gpt2, which would warn."""
    return load_tokenizer(tokenizer, context, pattern=None if tokenizer in BASELINES else pattern)


def load_base(extension: Loaded, context: Context) -> tuple[str, Vocabulary] | None:
    """Return the name and vocabulary of the base tokenizer that `extension` extends, if any.

    The base itself is loaded if it is available offline and unchanged, because the extension may
    split text differently. Otherwise the base is rebuilt from the extension's first ids.
    """
    lineage = extension.vocabulary.lineage
    if not (lineage and lineage.first_new_id):
        return None
    first_ids = extension.vocabulary.renumbered({i: i for i in range(lineage.first_new_id)})
    recipe = extension.run and extension.run.training_recipe
    if not (recipe and recipe.extend):
        return lineage.name or "unknown", first_ids
    name = Path(recipe.extend).name if Path(recipe.extend).is_absolute() else recipe.extend
    with suppress(ToktuiError):
        base = load_tokenizer(recipe.extend, Context(offline=True, stop=context.stop)).vocabulary
        if fingerprint(base) in (lineage.fingerprint, *lineage.between[-1:]):
            return name, base
    return name, first_ids


def refuse_data_file(name: str, reading: ReadOptions, context: Context) -> None:
    """Raise a helpful error if `name`, which was given as a tokenizer, is really text to score.

    That happens with `--data a.jsonl b.jsonl`, where the second file is taken for a tokenizer.
    """
    path, is_data = user_path(name), False
    with suppress(ToktuiError, OSError):
        # If the path hides a run of that name, the error of loading says how to reach the run.
        if path.exists() and not find_run_path(name):
            found = preview([name], reading, context.muted(), documents=1)
            is_data = bool(found.documents and (found.column or not _looks_like_tokenizer(path)))
    if is_data:
        remedy = f"Give each source a flag of its own: --data {quote(name)}"
        raise ToktuiError(f"{name} holds text to score, and is not a tokenizer.", remedy) from None


def _looks_like_tokenizer(path: Path) -> bool:
    """Whether a format recognises the file, or one in the folder, though it may be damaged."""
    with suppress(ToktuiError):
        file = Candidate(detection.files_of(path)[0])
        return file.path.suffix == ".json" or any(e.recognises(file) for e in detection.loaders())
    return path.is_file()
