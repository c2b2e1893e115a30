"""Downloads the dataset `ntrex`: the same 1,997 sentences of news in 128 languages.

The files come from one commit, and each is checked against its SHA-256 in `ntrex.sha256`. A `spec`
is the name as the user typed it: `ntrex`, or `ntrex:eng,hin,tam` for some languages.
"""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from toktui.engine.base.context import Context
from toktui.engine.base.errors import ToktuiError, UsageError
from toktui.engine.base.files import home, write_file
from toktui.engine.base.units import plural
from toktui.engine.hub import client
from toktui.engine.hub.baselines import get_once

NAME = "ntrex"
CREDIT = "NTREX-128 (Federmann, Kocmi and Xin, 2022; CC BY-SA 4.0)"
DOWNLOAD_HOST = "https://raw.githubusercontent.com"

_PATH = "MicrosoftTranslator/NTREX/8561f6a622db9edad1217683e5c83daefd8bb2bf/NTREX-128"
_TRANSFERS = 8


class _LanguageFile(NamedTuple):
    name: str
    sha256: str

    @property
    def path(self) -> Path:
        return folder() / self.name

    @property
    def url(self) -> str:
        return f"{DOWNLOAD_HOST}/{_PATH}/{self.name}"

    def is_content(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256

    def is_on_disk(self) -> bool:
        with suppress(OSError):
            return self.is_content(self.path.read_bytes())
        return False


def folder() -> Path:
    return home() / "datasets" / NAME


def is_named(spec: str) -> bool:
    """Whether `spec` is `ntrex`, or `ntrex:` and a list of languages."""
    return spec.partition(":")[0].strip().lower() == NAME


def narrowed(spec: str, codes: Iterable[str]) -> str:
    """Limit a bare `ntrex` to English and the languages of `codes`, so that less is fetched."""
    known = {form for code in _published() for form in (code.lower(), code.partition("-")[0])}
    chosen = dict.fromkeys(code for code in map(str.lower, ("eng", *codes)) if code in known)
    if spec.strip().lower() != NAME or Path(spec).exists():
        return spec
    if len(chosen) < 2:
        remedy = "Name each source by its code of three letters, as in hin.txt or tam/."
        raise UsageError("No source is named after a language of ntrex besides English.", remedy)
    return f"{NAME}:{','.join(chosen)}"


def fetch(spec: str, context: Context) -> dict[str, Path]:
    """Return the file of each language that `spec` names. Those not on disk are downloaded."""
    wanted = _choose(spec)
    missing = [file for file in dict.fromkeys(wanted.values()) if not file.is_on_disk()]
    if missing:
        if why := client.offline_reason(context):
            raise _unavailable(missing[0], why)
        pool = ThreadPoolExecutor(_TRANSFERS)
        try:
            for done, _ in enumerate(pool.map(lambda file: _download(file, context), missing), 1):
                context.report(done, len(missing), "files")
        finally:
            pool.shutdown(cancel_futures=True)
        context.note(f"Fetched {plural(len(missing), 'file')} of {CREDIT}.")
    return {language: file.path for language, file in wanted.items()}


@cache
def _published() -> dict[str, _LanguageFile]:
    """Each language's file, by the code in its name, as in `newstest2019-ref.zho-CN.txt`."""
    listing = files("toktui.engine.hub").joinpath("ntrex.sha256").read_text(encoding="utf-8")
    lines = listing.splitlines()
    return {
        name.split(".")[1]: _LanguageFile(name, sha256) for sha256, name in map(str.split, lines)
    }


def _choose(spec: str) -> dict[str, _LanguageFile]:
    """The file of each language that `spec` names, or of all languages if it names none.

    A code without its region or script, such as `zho`, stands for the first file of that language.
    """
    published = _published()
    codes = spec.partition(":")[2].replace(",", " ").split()
    short = {code.partition("-")[0]: file for code, file in reversed(published.items())}
    known = short | {code.lower(): file for code, file in published.items()}
    for code in codes:
        if code.lower() not in known:
            close = " or ".join(get_close_matches(code.lower(), known))
            guess = f" Did you mean {close}?" if close else ""
            remedy = f"Give codes of three letters, as in ntrex:eng,hin,tam.{guess}"
            raise UsageError(f"ntrex has no language {code!r}.", remedy)
    spelled = {code.lower(): code for code in published}
    chosen = {spelled.get(code, code): known[code] for code in map(str.lower, codes)}
    return chosen or published


def _download(file: _LanguageFile, context: Context) -> None:
    data = get_once(file.url, context)
    if data is None:
        raise _unavailable(file, "it could not be downloaded")
    if not file.is_content(data):
        raise _unavailable(file, "what the server sent is not the published file")
    write_file(file.path, data, force=True)


def _unavailable(file: _LanguageFile, why: str) -> ToktuiError:
    return ToktuiError(
        f"{file.name} of ntrex is not on disk, and {why}.",
        f"Fetch {file.url} into {folder()}, or give a folder of your own.",
    )
