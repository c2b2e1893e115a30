"""`toktui.train` and `toktui.tune`."""

from collections.abc import Iterable
from typing import Any

from toktui.engine.api.arguments import Sources, recipe_and_base
from toktui.engine.api.following import follow
from toktui.engine.api.rust_tokenizer import RustBPETokenizer
from toktui.engine.base.files import StrPath, user_path
from toktui.engine.recipe.keywords import make_resources
from toktui.engine.recipe.kinds import NAMES
from toktui.engine.runs.loaded import Loaded
from toktui.engine.workflows.train import TrainRequest
from toktui.engine.workflows.tuning.results import Tuning
from toktui.engine.workflows.tuning.tune import TuneRequest


def train(
    sources: Sources | None = None,
    *,
    texts: Any = None,
    recipe: StrPath | None = None,
    name: str | None = None,
    out: StrPath | None = None,
    export: str | Iterable[str] = (),
    encode: StrPath | None = None,
    force: bool = False,
    save: bool = True,
    progress: bool | None = None,
    **options: Any,
) -> RustBPETokenizer:
    """Train on files, folders, globs or datasets. `options` are the flags of `toktui train`.

    In place of `sources`, `texts` may be strings, batches of them, or Arrow data; they are
    streamed. The run is saved, and becomes `latest`, unless `save` is false. `recipe` is a TOML
    file of sources and options, which the other arguments override.
    """
    chosen, base = recipe_and_base(sources, texts, options, recipe)
    request = TrainRequest(
        chosen,
        make_resources(**options),
        name=name,
        out=None if out is None else user_path(out),
        force=force,
        exports=NAMES.read(export),
        encode=None if encode is None else user_path(encode),
        save=save,
        base=base,
        texts=texts,
    )
    run = follow(request.job(), progress).run
    return RustBPETokenizer.from_loaded(Loaded.from_run(run, saved=save))


def tune(
    sources: Sources | None = None,
    *,
    texts: Any = None,
    recipe: StrPath | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Tuning:
    """Measure how much text is enough, and what each vocabulary size gains.

    It takes what `train` takes, except the outputs.
    """
    chosen, base = recipe_and_base(sources, texts, options, recipe)
    request = TuneRequest(chosen, make_resources(**options), base=base, texts=texts)
    return follow(request.job(), progress)
