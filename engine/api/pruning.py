"""`toktui.prune`."""

from typing import Any

from toktui.engine.api.arguments import Sources, Tokenizer, as_tokenizer, required_sources
from toktui.engine.api.following import follow
from toktui.engine.api.rust_tokenizer import RustBPETokenizer
from toktui.engine.base.files import StrPath, user_path
from toktui.engine.recipe.keywords import make_resources
from toktui.engine.recipe.pruning import make_pruning_recipe
from toktui.engine.runs.loaded import Loaded
from toktui.engine.workflows.prune import PruneRequest


def prune(
    tokenizer: Tokenizer,
    sources: Sources,
    *,
    vocab_size: int | str,
    name: str | None = None,
    out: StrPath | None = None,
    force: bool = False,
    save: bool = True,
    progress: bool | None = None,
    **options: Any,
) -> RustBPETokenizer:
    """Shrink a tokenizer to `vocab_size` ids, keeping the tokens that `sources` need most.

    `options` are the flags of `toktui prune`. The result's `run.pruning` says what the pruning cost
    in compression. The result is saved as a run unless `save` is false.
    """
    request = PruneRequest(
        as_tokenizer(tokenizer),
        make_pruning_recipe(required_sources(sources), vocab_size=vocab_size, **options),
        make_resources(**options),
        name=name,
        out=None if out is None else user_path(out),
        force=force,
        save=save,
    )
    run = follow(request.job(), progress).run
    return RustBPETokenizer.from_loaded(Loaded.from_run(run, saved=save))
