"""Copies pipes and Python's values to temporary files, for commands that read a corpus twice."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from toktui.engine.base.context import Context
from toktui.engine.base.errors import explain_os_error
from toktui.engine.sources.corpus import Corpus, SourceFile
from toktui.engine.sources.files.storage import read_chunks
from toktui.engine.sources.reading.reader import LocatedBatch, Reader
from toktui.rustbpe import _core


@contextmanager
def spooled(corpus: Corpus, context: Context) -> Iterator[Corpus]:
    """The corpus with its pipes copied to temporary files, so that it can be read twice."""
    if corpus.rereadable:
        yield corpus
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="toktui-") as folder:
        files = tuple(
            _spool(
                file, Path(folder, f"{index}{''.join(Path(file.path).suffixes)}"), corpus, context
            )
            if file.size is None
            else file
            for index, file in enumerate(corpus.files)
        )
        yield replace(corpus, files=files).with_holdout(corpus.holdout)


def _spool(pipe: SourceFile, path: Path, corpus: Corpus, context: Context) -> SourceFile:
    try:
        with path.open("wb") as copy:
            if pipe.values is not None:
                _write_json_lines(Corpus(files=(pipe,), options=corpus.options), copy, context)
            else:
                with closing(read_chunks(pipe, context.check)) as chunks:
                    copy.writelines(chunks)
            return SourceFile(str(path), copy.tell(), label=pipe.name)
    except OSError as error:
        raise explain_os_error(error, "write", path) from error


def _write_json_lines(values: Corpus, copy: BinaryIO, context: Context) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode

    def write(located: LocatedBatch) -> None:
        copy.writelines(f"{encode(text)}\n".encode() for text in located.batch.texts())

    splitter = _core.Splitter(_core.PATTERNS["nanochat"])
    with Reader(values, splitter, context, threads=1) as reader:
        reader.run(write)
