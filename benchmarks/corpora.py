"""A corpus in each form that a case needs. Forms are made on first use, and kept."""

import hashlib
import json
import random
import re
import sys
from collections.abc import Callable, Container, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.drivers.documents import SEPARATOR, batches_from_text, shards
from benchmarks.peers import Form

Result = TypeVar("Result")

_CJK = re.compile("[\u3040-\u30ff\u4e00-\u9fff]")
_GROUP_ROWS = 1024
_LISTED_BYTES = 20 * 10**6
_TURN = 350  # characters


def elsewhere(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function in another process, to keep this one small.

    The peak memory that is measured for a child process starts at its parent's.
    """
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


@dataclass(frozen=True)
class Corpus:
    source: str
    """Anything that `toktui train` reads."""
    work: Path

    @property
    def name(self) -> str:
        return Path(self.source).stem

    def path(self, form: Form) -> Path:
        source = Path(self.source)
        if form == "text":
            if source.suffix == ".txt" and source.is_file():
                return source
            return self._derive("text.txt", _convert, self.source)
        if form == "jsonl":
            return self._derive("lines.jsonl", _to_json_lines, self.path("text"))
        if shards(source):
            return source
        return self._derive("parquet", _to_parquet, self.path("text"))

    def prefix(self, size: int) -> Path:
        return self._derive(f"first-{size}.txt", _take, self.path("text"), size)

    def nine_tenths_and_rest(self) -> tuple[Path, Path]:
        """The text to train on, and every tenth document to measure on."""
        text = self.path("text")
        return (
            self._derive("nine-tenths.txt", _keep_tenths, text, range(9)),
            self._derive("last-tenth.txt", _keep_tenths, text, [9]),
        )

    def chinese_and_japanese(self) -> Path:
        return self._derive("cjk.txt", _keep_cjk, self.path("text"))

    def short_lines(self) -> Path:
        """A JSON list of 50,000 lines: those that are not ASCII if a fifth are, else the rest."""
        return self._derive("short-lines.json", _list_lines, self.prefix(_LISTED_BYTES))

    def first_documents(self) -> Path:
        """A JSON list of the documents in the first 20 MB."""
        return self._derive("documents.json", _list_documents, self.prefix(_LISTED_BYTES))

    def conversations(self, count: int) -> Path:
        """The source's own, repeated, if it is JSON Lines of `messages`; else cut from its text."""
        return self._derive(f"chats-{count}.jsonl", _write_conversations, self.source, count)

    def _derive(self, name: str, make: Callable[..., None], *arguments: Any) -> Path:
        source = Path(self.source).resolve()
        files = [path for path in (source, *sorted(source.rglob("*"))) if path.is_file()]
        state = [source, *((path, path.stat().st_mtime_ns) for path in files)]
        key = hashlib.sha256(ascii(state).encode()).hexdigest()[:12]
        return _cached(self.work / "corpora" / key / name, make, *arguments)


def one_word(work: Path, size: int) -> Path:
    return _cached(work / "corpora" / f"acgt-{size}.txt", _write_dna, size)


def _cached(path: Path, make: Callable[..., None], *arguments: Any) -> Path:
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"{path.name}.partial")
        elsewhere(make, partial, *arguments)
        partial.rename(path)
    return path


def _documents(text: Path) -> Iterator[str]:
    return chain.from_iterable(batches_from_text(text))


def _write_text(out: Path, documents: Iterable[str]) -> None:
    with out.open("w", encoding="utf-8", newline="") as file:
        file.writelines(document + SEPARATOR for document in documents)


def _convert(out: Path, source: str) -> None:
    from toktui.engine.base.context import Context
    from toktui.engine.sources import ReadOptions, read_texts, resolve

    context = Context()
    _write_text(out, read_texts(resolve([source], ReadOptions(), context), context))


def _to_json_lines(out: Path, text: Path) -> None:
    with out.open("w", encoding="utf-8") as file:
        for document in _documents(text):
            print(json.dumps({"text": document}, ensure_ascii=False), file=file)


def _to_parquet(out: Path, text: Path) -> None:
    """Write the text as Parquet, with the compression and row groups of nanochat's shards."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    out.mkdir(exist_ok=True)
    schema, documents = pa.schema({"text": pa.string()}), _documents(text)
    settings = {"compression": "zstd", "compression_level": 3, "use_dictionary": False}
    with pq.ParquetWriter(out / "shard_00000.parquet", schema, **settings) as writer:
        while rows := list(islice(documents, _GROUP_ROWS)):
            writer.write_table(pa.table({"text": rows}))


def _take(out: Path, text: Path, size: int) -> None:
    with text.open("rb") as file:
        out.write_bytes(file.read(size).decode(errors="ignore").encode())


def _keep_tenths(out: Path, text: Path, tenths: Container[int]) -> None:
    _write_text(out, (each for n, each in enumerate(_documents(text)) if n % 10 in tenths))


def _keep_cjk(out: Path, text: Path) -> None:
    wanted = (each for each in _documents(text) if not each.isascii())
    _write_text(out, (each for each in wanted if 4 * len(_CJK.findall(each)) > len(each)))


def _list_documents(out: Path, text: Path) -> None:
    out.write_text(json.dumps(list(_documents(text))), encoding="utf-8")


def _list_lines(out: Path, text: Path) -> None:
    lines = [line for each in _documents(text) for line in each.splitlines() if len(line) >= 20]
    others = [line[:200] for line in lines if not line[:200].isascii()]
    chosen = others if 5 * len(others) > len(lines) else [s[:200] for s in lines if s.isascii()]
    out.write_text(json.dumps(chosen[:50_000]), encoding="utf-8")


def _write_conversations(out: Path, source: str, count: int) -> None:
    from toktui.engine.base.context import Context
    from toktui.engine.sources import ReadOptions, read_texts, resolve

    lines: list[str] = []
    if source.endswith(".jsonl"):
        with Path(source).open(encoding="utf-8") as file:
            lines = [line.rstrip() for line in islice(file, count) if '"messages"' in line[:20]]
    if not lines:
        context = Context()
        texts = read_texts(resolve([source], ReadOptions(), context), context)
        turns = (text[at : at + _TURN] for text in texts for at in range(0, len(text), _TURN))
        while len(lines) < count and (four := list(islice(turns, 4))):
            pairs = zip(cycle(("user", "assistant")), four)
            lines.append(json.dumps({"messages": [{"role": r, "content": t} for r, t in pairs]}))
    with out.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in islice(cycle(lines), count))


def _write_dna(out: Path, size: int) -> None:
    out.write_bytes(random.Random(0).randbytes(size).translate(b"ACGT" * 64))
