"""Prepares a loaded tokenizer to be extended or pruned, by recording its lineage.

The lineage is the record of which tokenizer a new one was made from.
"""

from dataclasses import replace

from toktui.engine.formats.model import settings
from toktui.engine.hub import model_files
from toktui.engine.runs.loaded import Loaded
from toktui.engine.tokenizer.ancestry import fingerprint
from toktui.engine.tokenizer.lineage import Lineage
from toktui.engine.tokenizer.vocabulary import Vocabulary


def as_parent(loaded: Loaded, *, first_new_id: int = 0) -> Vocabulary:
    """Return the tokenizer with the lineage that an extension or a pruning of it will have."""
    vocabulary = loaded.vocabulary
    if (lineage := vocabulary.lineage) is None:
        lineage = _first_lineage(loaded)
    else:
        lineage = replace(lineage, between=(*lineage.between, fingerprint(vocabulary)))
    return replace(vocabulary, lineage=replace(lineage, first_new_id=first_new_id))


def _first_lineage(loaded: Loaded) -> Lineage:
    folder = loaded.path and settings.model_folder(loaded.path)
    files = settings.read_settings(folder) if folder else {}
    return Lineage(
        source=loaded.reference,
        fingerprint=fingerprint(loaded.vocabulary),
        size=loaded.vocabulary.size,
        configured_ids=tuple(sorted(settings.configured_ids(folder))) if folder else (),
        parameters_per_id=settings.parameters_per_id(files.get(model_files.CONFIG, {})),
    )
