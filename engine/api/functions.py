"""The functions that `import toktui` offers."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from toktui.engine.api.interface import warn
from toktui.engine.api.rust_tokenizer import RustBPETokenizer
from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.files import user_path
from toktui.engine.formats import nanochat, npy
from toktui.engine.hub.datasets import default_source
from toktui.engine.recipe.keywords import make_recipe, make_resources
from toktui.engine.runs import folders
from toktui.engine.runs.loading import Loaded, load_tokenizer

StrPath = str | os.PathLike[str]


def train(
    sources: StrPath | Iterable[StrPath] | None = None,
    *,
    name: str | None = None,
    out: StrPath | None = None,
    force: bool = False,
    save: bool = True,
    **options: Any,
) -> RustBPETokenizer:
    """Train on files, folders, globs or datasets. `options` are the flags of `toktui train`.

    The run is saved, and becomes `latest`, unless `save` is false.
    """
    from toktui.engine.workflows.train import TrainJob

    resources = make_resources(**options)
    folder = None if out is None else user_path(out)
    recipe = make_recipe(default_source() if sources is None else sources, **options)
    if sources is not None:
        _check_sources(recipe.sources)
    job = TrainJob(recipe, resources, name=name, out=folder, force=force, save=save)
    trained = job.run()
    if sources is None:
        warn(f"No source was given, so this read {trained.run.recipe.sources[0]}.")
    return RustBPETokenizer.from_loaded(
        Loaded(trained.vocabulary, trained.run.name, trained.run, notices=job.notices)
    )


def _check_sources(sources: Sequence[str]) -> None:
    if not sources:  # a glob that matched nothing must not train on the default source
        raise UsageError("The list of sources is empty.", "Give at least one.", "sources")
    for source in sources:
        if "\n" in source and not os.path.exists(source):  # noqa: PTH110  (Path's raises if overlong)
            remedy = "To train on strings, use RustBPETokenizer.train_from_iterator."
            raise UsageError(f"{source!r:.60} is text, not a path.", remedy, "sources")


def load(
    tokenizer: StrPath = folders.LATEST, *, pattern: str | None = None, offline: bool = False
) -> RustBPETokenizer:
    """Load a run, a file or folder, `gpt2`, `gpt4`, `o200k` or `hf:OWNER/NAME`.

    `pattern` is for rank files, which store none.
    """
    return RustBPETokenizer.from_loaded(
        load_tokenizer(tokenizer, Context(offline=offline), pattern=pattern)
    )


def get_tokenizer() -> RustBPETokenizer:
    """The tokenizer in nanochat's folder, or with a warning the latest run."""
    folder = nanochat.default_folder()
    if (folder / nanochat.PICKLE_NAME).exists():
        return RustBPETokenizer.from_directory(folder)
    export = "`toktui export --format nanochat`"
    if (latest := folders.find_run_path(folders.LATEST)) is None:
        cause = f"There is no tokenizer in {folder}, and no run."
        raise ToktuiError(cause, f"Run `toktui train`, then {export}.")
    warn(f"There is no tokenizer in {folder}. Using the run {latest.name}; {export} puts it there.")
    return load(latest)


def get_token_bytes(device: Any = "cpu") -> Any:
    """Each id's length in bytes for `get_tokenizer()`, as an int32 tensor. Specials hold 0."""
    try:
        import torch
    except ImportError as error:
        remedy = "Install it, or use `toktui export --format npy`."
        raise ToktuiError("get_token_bytes needs torch.", remedy) from error
    folder = nanochat.default_folder()
    if all((folder / name).exists() for name in nanochat.FORMAT.file_names):
        return torch.load(folder / nanochat.LENGTHS_NAME, map_location=device, weights_only=True)
    lengths = npy.token_lengths(get_tokenizer().vocabulary)
    return torch.tensor(lengths, dtype=torch.int32, device=device)
