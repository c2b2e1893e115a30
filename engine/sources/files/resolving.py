"""Lists the files behind the sources that a user typed: paths, globs, addresses and datasets."""

import glob
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError, explain_os_error
from toktui.engine.base.globs import before_wildcards
from toktui.engine.base.lfs import refuse_lfs_pointer
from toktui.engine.base.units import listed, plural
from toktui.engine.hub import datasets
from toktui.engine.recipe.reading import NO_LIMITS, Limits, ReadOptions
from toktui.engine.sources.corpus import COUNTS_SUFFIX, STDIN, Corpus, SourceFile
from toktui.engine.sources.files import remote
from toktui.engine.sources.files.listing import (
    Listing,
    is_left_out,
    list_folder,
    list_path,
    list_sample,
)
from toktui.engine.sources.files.own_files import dataset_notes, own_outputs
from toktui.engine.sources.report import own_files_left_out


def resolve(
    sources: Sequence[str],
    options: ReadOptions,
    context: Context,
    *,
    validation: Sequence[str] = (),
    hold_out: bool = True,
    limits: Limits = NO_LIMITS,
    download: bool = True,
    holdout: float = 0.0,
    outputs: Iterable[Path] = (),
) -> Corpus:
    """List the sources' files. A dataset that is not on disk is downloaded as far as `limits` need.

    With `hold_out`, a source that has its own validation files keeps them aside. Either
    `validation` or `holdout`, a fraction of the documents, is used in place of those.

    `outputs` are the files that the command will write. An earlier version of one is no part of the
    corpus if it merely lies in a source folder.
    """
    if holdout and validation:
        cause = "--holdout and --validation both choose the held-out text."
        raise UsageError(cause, "Give one of them.", "holdout")
    if [*sources, *validation].count(STDIN) > 1:
        raise UsageError("Standard input can be read only once.", "Give - once.", "sources")
    lister = _Lister(context, limits, download, tuple(outputs))
    listing = lister.list_all(sources, hold_out=hold_out and not (validation or holdout))
    if validation:
        listing.held_out = lister.list_all(validation, hold_out=False).training
        if counts := next(filter(_is_counts, listing.held_out), None):
            cause = f"--validation needs text, and {counts.name} holds only word counts."
            raise UsageError(cause, "Give the text that was counted.", "validation")
        listing.training = _without(listing.training, listing.held_out, context)
    if holdout and (counts := next(filter(_is_counts, listing.training), None)):
        cause = f"--holdout needs documents, and {counts.name} holds only word counts."
        raise UsageError(cause, "Give the text that was counted.", "holdout")
    for file in filter(_is_counts, listing.training):
        refuse_lfs_pointer(file.path)
    _remark_on(listing, context)
    if "\\n" in options.text_separator:
        context.warn(
            r"--text-separator takes \n as two characters. For a line end, bash has $'\n'.",
            {"text_separator": options.text_separator.replace("\\n", "\n")},
        )
    held_out = Corpus(files=tuple(listing.held_out), options=options, names=tuple(validation))
    return Corpus(
        files=tuple(file for file in listing.training if not _is_counts(file)),
        options=options,
        names=tuple(sources),
        held_out=held_out if held_out.files else None,
        counts=tuple(filter(_is_counts, listing.training)),
        skipped_files=len(listing.skipped) + len(listing.own),
    ).with_holdout(holdout)


@dataclass(frozen=True)
class _Lister:
    context: Context
    limits: Limits
    download: bool
    outputs: tuple[Path, ...]

    def list_all(self, sources: Sequence[str], *, hold_out: bool) -> Listing:
        listing = Listing()
        for source in sources:
            one = self._only_text(self._list(source, hold_out))
            if not one.training:
                others = ", other than hidden ones" if one.skipped else ""
                others = ", other than toktui's own" if one.own else others
                raise ToktuiError(f"Found no files in {source}{others}.", "Check the path.")
            listing.extend(one)
        return listing

    def _only_text(self, listing: Listing) -> Listing:
        """Leave out toktui's outputs and datasets' metadata, unless the user named such a file."""
        found = [file for file in listing.training if file.in_folder or file.matched]
        local = [file for file in found if not remote.is_remote(file.path)]
        own = own_outputs(local, _paths_among(self.outputs, local))
        left_out = own | dataset_notes([file.path for file in found])
        kept = [file for file in listing.training if file.path not in left_out]
        return replace(
            listing, training=kept, own=[file.path for file in found if file.path in own]
        )

    def _list(self, source: str, hold_out: bool) -> Listing:
        if not source or "\0" in source:
            raise UsageError(f"{source!r} is not a path.", "Give a file or a folder.", "sources")
        if source == STDIN:
            return Listing([SourceFile(STDIN, None)])
        if remote.is_remote(source):
            return self._list_remote(source, hold_out)
        path = source if os.path.lexists(source) else os.path.expanduser(source)  # noqa: PTH111
        if os.path.lexists(path):
            if source in datasets.DATASETS:
                self.context.warn(f"Reading the path ./{source}, not the dataset of that name.")
            return list_path(path, self.context.check, hold_out=hold_out)
        if dataset := datasets.find(source):
            return self._list_dataset(dataset, hold_out)
        if matches := glob.glob(path, recursive=True):  # noqa: PTH207
            return self._list_matches(matches, path)
        raise _not_found(source)

    def _list_matches(self, matches: list[str], pattern: str) -> Listing:
        """List the files behind a glob's matches.

        A match counts as a file that the user named, except that `folder/*` skips the same files as
        `folder` does.
        """
        takes_all = not Path(pattern).name.strip("*")
        found: dict[Path, SourceFile] = {}  # ** finds a folder, and then its files again
        skipped: list[str] = []
        for match in matches:
            if takes_all and (is_left_out(Path(match).name) or not Path(match).exists()):
                skipped.append(match)
                continue
            listing = list_path(match, self.context.check, hold_out=False)
            skipped += listing.skipped
            for file in listing.training:
                in_folder, matched = file.in_folder or takes_all, not file.in_folder
                if matched or Path(file.path) not in found:
                    found[Path(file.path)] = replace(file, in_folder=in_folder, matched=matched)
        in_order = [found[path] for path in sorted(found, key=lambda path: path.parts)]
        return Listing(in_order, [], list(dict.fromkeys(skipped)))

    def _list_remote(self, url: str, hold_out: bool) -> Listing:
        if self.context.offline:
            raise ToktuiError(f"Cannot read {url}: toktui is offline.", "Give a local copy.")
        files, skipped = [], []
        root = before_wildcards(url)
        for file in remote.list_objects(url, self.context.check):
            if file.in_folder and any(map(is_left_out, file.path.removeprefix(root).split("/"))):
                skipped.append(file.path)
            else:
                files.append(file)
        return list_folder(url, files, skipped, hold_out=hold_out)

    def _list_dataset(self, dataset: datasets.Dataset, hold_out: bool) -> Listing:
        if not dataset.downloadable:
            return list_sample(hold_out=hold_out)
        on_disk = self._fetch(dataset) if self.download else dataset.on_disk()
        if not on_disk.files:
            remedy = f"Fetch it with `toktui download {dataset.name}`."
            raise ToktuiError(f"{dataset.name} has not been downloaded.", remedy)
        training, held_out = (
            [list_path(str(path), self.context.check, hold_out=False).training[0] for path in paths]
            for paths in (on_disk.training, on_disk.held_out)
        )
        return Listing(training, held_out) if hold_out else Listing(training + held_out)

    def _fetch(self, dataset: datasets.Dataset) -> datasets.OnDisk:
        from toktui.engine.hub.download import ensure

        return ensure(self.context, dataset, self.limits)


def _not_found(source: str) -> ToktuiError:
    if source.startswith(("http://", "https://")):
        remedy = "Download it first, or pipe it in: curl URL | toktui train - --headless"
        return ToktuiError(f"Cannot read {source}: web addresses are not sources.", remedy)
    if glob.escape(source) != source:
        return ToktuiError(f"No file matches {source}.", "Check the pattern.")
    try:
        Path(source).lstat()
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        return explain_os_error(error, "read", source)
    remedy = f"Give a file, a folder, a glob, or a dataset: {', '.join(datasets.DATASETS)}."
    return ToktuiError(f"{source} does not exist.", remedy)


def _paths_among(outputs: Sequence[Path], files: Sequence[SourceFile]) -> list[str]:
    """The paths of the files that are also outputs, even under another name or through a link."""
    existing = [path for path in outputs if os.path.isfile(path)]  # noqa: PTH113  (never raises)
    # Comparing sizes first avoids asking the disk about most files.
    sizes = {path.stat().st_size for path in existing}
    alike = (file.path for file in files if file.size in sizes and not remote.is_remote(file.path))
    return [path for path in alike if any(output.samefile(path) for output in existing)]


def _is_counts(file: SourceFile) -> bool:
    return file.path.lower().endswith(COUNTS_SUFFIX)


def _without(
    files: list[SourceFile], held_out: list[SourceFile], context: Context
) -> list[SourceFile]:
    """Remove the `held_out` files from `files`. A validation file may lie in a source folder."""
    # Comparing sizes and times first avoids resolving most paths.
    stamps = {(file.size, file.modified_ns) for file in held_out}
    places = {os.path.realpath(file.path) for file in held_out}
    kept = [
        file
        for file in files
        if (file.size, file.modified_ns) not in stamps or os.path.realpath(file.path) not in places
    ]
    if not kept:
        cause = "--validation holds out every file of the sources."
        raise UsageError(cause, "Give it other text than the sources.", "validation")
    if len(kept) < len(files):
        context.note(
            f"Left out {plural(len(files) - len(kept), 'file')} that --validation holds out."
        )
    return kept


def _remark_on(listing: Listing, context: Context) -> None:
    if listing.own:
        context.warn(own_files_left_out(len(listing.own), listed(listing.own)))
    if listing.skipped:
        what = plural(len(listing.skipped), "hidden or special path")
        context.note(f"Skipped {what}: {listed(listing.skipped)}. Name one to have it read.")
