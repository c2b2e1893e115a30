"""What is raced against what."""

import hashlib
import json
import re
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.corpora import Corpus, elsewhere, one_word
from benchmarks.drivers.documents import batches_from_text
from benchmarks.peers import (
    DRIVERS,
    ENCODERS,
    GIGATOKEN,
    IN_PYTHON,
    SMOLTOKEN,
    TRAINERS,
    TRANSFORMERS,
    Form,
    Peer,
)
from benchmarks.race import Entry, Referee
from toktui.rustbpe import _core

TOKTUI = Path(sysconfig.get_path("scripts"), "toktui")
SPECIALS = 9
"""toktui counts nanochat's special tokens in its size. The peers learn as many merges."""

_FORM_NAMES: dict[Form, str] = {"text": "text", "parquet": "Parquet", "jsonl": "JSON Lines"}
_ENCODING_PATTERN = "rustbpe"  # every encoder has a fast path for it
_GENERATION = re.compile(r"(\{%-?\s*(?:end)?)generation")
_numbers = count()


@dataclass(frozen=True)
class Cases:
    referee: Referee
    work: Path
    scratch: Path
    packages: Sequence[str]
    vocab_size: int
    threads: int
    tokenizers: Sequence[str]
    """Open models' tokenizers, as toktui names them."""
    conversations: int

    def train(self, corpus: Corpus) -> None:
        """Against the other trainers, from text and from Parquet."""
        forms: tuple[Form, ...] = ("text", "parquet")
        ours = [self._trainer(f"toktui, {_FORM_NAMES[f]}", [corpus.path(f)]) for f in forms]
        self._require_same_merges(*ours)
        theirs = [
            self._peer_trainer(peer, corpus.path(peer.form), self.vocab_size - SPECIALS, ours[0])
            for peer in self._chosen(TRAINERS)
        ]
        floors = [self._floor(corpus, form) for form in forms]
        self.referee.race(self._title("Train", corpus), [*ours, *theirs, *floors])

    def encode(self, corpus: Corpus) -> None:
        """Against the other encoders, from a text file to a .npy."""
        text, run = corpus.path("text"), self._tokenizer(corpus)
        ours = self._encoder("toktui", run, text)
        theirs = [self._peer_encoder(peer, run, text, ours) for peer in self._chosen(ENCODERS)]
        self.referee.race(
            self._title("Encode", corpus), [ours, *theirs, self._floor(corpus, "text")]
        )

    def models(self, corpus: Corpus) -> None:
        """Against gigatoken, with each --model, from a text file to a .npy."""
        text = corpus.path("text")
        for name in self.tokenizers:
            model = self._tokenizer_json(name)
            ours = self._encoder("toktui", model, text)
            theirs = [
                self._peer_model(peer, model, text, ours) for peer in self._chosen([GIGATOKEN])
            ]
            self.referee.race(f"{self._title('Encode', corpus)}, with {name}", [ours, *theirs])

    def like(self, corpus: Corpus) -> None:
        """--like against transformers' train_new_from_iterator, with each --model."""
        text, held_out = corpus.nine_tenths_and_rest()
        for name in self.tokenizers:
            model, run = self._tokenizer_json(name), self._fresh()
            command = [TOKTUI, "train", text, "--headless", "--like", model, "--out", run]
            command += ["--vocab-size", self.vocab_size, "--threads", self.threads]
            entries = [Entry("toktui --like", command, [run])]
            for peer in self._chosen([TRANSFORMERS]):
                out, driver = self._fresh(), [peer.python(self.work), DRIVERS / "like.py"]
                entries.append(
                    Entry(peer.label, [*driver, model, text, self.vocab_size, out], [out])
                )
            for entry in entries:
                entry.remark = partial(elsewhere, _compression, entry.outputs[0], held_out)
            title = f"Train {corpus.name}, {_megabytes(text)}, like {name}"
            self.referee.race(title, entries)

    def python(self, corpus: Corpus) -> None:
        """Loading, single calls, batches and decoding in a Python program, with each --model."""
        lines, documents = corpus.short_lines(), corpus.first_documents()
        tasks = {"load": lines, "calls": lines, "batches": documents, "decode": documents}
        tools = [("toktui", "toktui", Path(sys.executable))]
        tools += [(p.label, p.package, p.python(self.work)) for p in self._chosen(IN_PYTHON)]
        for name in self.tokenizers:
            model = self._tokenizer_json(name)
            for task, texts in tasks.items():
                entries: list[Entry] = []
                for label, package, python in tools:
                    out = self._fresh(".json")
                    command = [python, DRIVERS / "calls.py", package, model, task, texts, out]
                    entry = Entry(label, command, [out])
                    entry.read_seconds = partial(_reported, entry, "seconds")
                    if entries:
                        entry.remark = partial(self._compare_results, entries[0], entry)
                    entries.append(entry)
                self.referee.race(f"From Python: {task}, on {corpus.name}, with {name}", entries)

    def splits(self, corpus: Corpus) -> None:
        """Training with other patterns, with normalising and with superwords, against nanochat."""
        own_regex = _core.PATTERNS["nanochat"].replace("{1,2}", "{1,4}")
        recipes: dict[str, tuple[str, list[object]]] = {
            "nanochat": ("nanochat", []),
            "--digits 1": ("nanochat", ["--digits", "1"]),
            "qwen2": ("qwen2", []),
            "qwen2, NFC": ("qwen2", ["--normalize", "nfc"]),
            "deepseek": ("deepseek", []),
            "clean": ("clean", []),
            "--word-cap 3": ("nanochat", ["--word-cap", "3"]),
            "a GPT-style regex": (f"regex:{own_regex}", []),
            "superwords": ("nanochat", ["--superword-from", self.vocab_size * 4 // 5]),
        }
        entries = []
        for label, (pattern, flags) in recipes.items():
            entry = self._trainer(label, [corpus.path("text")], pattern=pattern)
            entry.command = [*entry.command, *flags]
            entries.append(entry)
        self.referee.race(self._title("Train", corpus) + ", by split", entries)

    def superwords(self, corpus: Corpus) -> None:
        """Encoding with superwords, from four fifths of the vocabulary on, against without."""
        text = corpus.path("text")
        plain, superwords = self._trainer("", [text]), self._trainer("", [text])
        superwords.command = [*superwords.command, "--superword-from", self.vocab_size * 4 // 5]
        runs = {"plain": _run_untimed(plain), "superwords": _run_untimed(superwords)}
        encoders = [self._encoder(label, run, text) for label, run in runs.items()]
        self.referee.race(self._title("Encode", corpus) + ", with superwords", encoders)

    def audit(self, corpus: Corpus) -> None:
        """Auditing against encoding, and on three times the text."""
        text, run = corpus.path("text"), self._tokenizer(corpus)
        copies = self._fresh()
        copies.mkdir()
        for number in range(3):
            (copies / f"{number}.txt").symlink_to(text.resolve())
        command = [TOKTUI, "audit", run, "--no-cure", "--threads", self.threads]
        entries = [
            self._encoder("encode", run, text),
            Entry("audit", command),
            Entry("audit, three times the text", [*command, "--data", copies / "*.txt"]),
        ]
        self.referee.race(self._title("Audit", corpus), entries)

    def small(self, corpus: Corpus) -> None:
        """smoltoken's own case: 18 MB, and 500 tokens."""
        text = corpus.prefix(18 * 10**6)
        ours = self._trainer("toktui", [text], size=500 + SPECIALS, pattern=SMOLTOKEN.pattern)
        theirs = [self._peer_trainer(peer, text, 500, ours) for peer in self._chosen([SMOLTOKEN])]
        self.referee.race(f"Train {_megabytes(text)} of {corpus.name}, 500 tokens", [ours, *theirs])

    def jsonl(self, corpus: Corpus) -> None:
        """JSON Lines against the same text as a text file."""
        forms: tuple[Form, ...] = ("text", "jsonl")
        trainers = [self._trainer(_FORM_NAMES[form], [corpus.path(form)]) for form in forms]
        self._require_same_merges(*trainers)
        self.referee.race(self._title("Train", corpus) + ", by kind of file", trainers)
        run = self._tokenizer(corpus)
        encoders = [self._encoder(_FORM_NAMES[form], run, corpus.path(form)) for form in forms]
        self._require_same_ids(*encoders)
        self.referee.race(self._title("Encode", corpus) + ", by kind of file", encoders)

    def chat(self, corpus: Corpus) -> None:
        """Conversations with masks, against apply_chat_template: with each --model, or ChatML."""
        chats = corpus.conversations(self.conversations)
        for name in self.tokenizers or [self._chatml_run(corpus)]:
            model = self._tokenizer_json(str(name)).parent
            template = elsewhere(_template_of, model)
            if "endgeneration" not in template:
                print(f"{name} has no template with the generation tag.", file=sys.stderr)
                continue
            untagged = self._fresh(".jinja")
            untagged.write_text(_GENERATION.sub(r"\1with", template), encoding="utf-8")
            entries = [
                self._chat_encoder("toktui", model, chats, ".npy"),
                self._chat_encoder("toktui, mask derived", model, chats, ".npy", untagged),
                self._chat_encoder("toktui, to Parquet", model, chats, ".parquet"),
            ]
            ours, theirs = entries[0], []
            for peer in self._chosen([TRANSFORMERS]):
                out = self._fresh(".npy")
                command = [peer.python(self.work), DRIVERS / "chat.py", model, chats, out]
                theirs.append(Entry(peer.label, command, [out, out.with_suffix(".mask.npy")]))
            for entry in (entries[1], *theirs):
                entry.remark = partial(self._compare_chats, ours, entry, entry in theirs)
            title = f"Encode {self.conversations:,} conversations, {_megabytes(chats)}"
            self.referee.race(
                title + (f", with {name}" if self.tokenizers else ""), [*entries, *theirs]
            )

    def scaling(self, corpus: Corpus) -> None:
        """1, 2 and 32 threads, and every core, with the time of each stage."""
        text, run = corpus.path("text"), self._tokenizer(corpus)
        counts = sorted({1, 2, 32, self.threads})
        trainers = [self._trainer(f"--threads {n}", [text], threads=n) for n in counts]
        self._require_same_merges(*trainers)
        self.referee.race(self._title("Train", corpus) + ", by threads", trainers)
        encoders = [self._encoder(f"--threads {n}", run, text, threads=n) for n in counts]
        self._require_same_ids(*encoders)
        self.referee.race(self._title("Encode", corpus) + ", by threads", encoders)

    def growth(self, corpus: Corpus) -> None:
        """Ten times the text, 200,000 merges, and the Chinese and Japanese documents alone."""
        text, cjk = corpus.path("text"), corpus.chinese_and_japanese()
        copies = [self._fresh(".txt") for _ in range(10)]
        for copy in copies:
            copy.symlink_to(text.resolve())
        entries = [
            self._trainer("as it is", [text]),
            self._trainer("ten times over", copies),
            self._trainer("200,000 merges", [text], size=256 + 200_000 + SPECIALS),
        ]
        if cjk.stat().st_size >= 10**6:
            entries.append(self._trainer(f"Chinese and Japanese, {_megabytes(cjk)}", [cjk]))
        self.referee.race(self._title("Train", corpus) + ", grown", entries)

    def word(self, size: int) -> None:
        """One huge word of ACGT."""
        text = one_word(self.work, size)
        trainer = self._trainer("train", [text])
        encoder = self._encoder("encode", trainer.outputs[0], text)
        self.referee.race(f"One word of ACGT, {_megabytes(text)}", [trainer, encoder])

    def start(self) -> None:
        """How long the help takes."""
        entries = [
            Entry("toktui --help", [TOKTUI, "--help"]),
            Entry("toktui train --help", [TOKTUI, "train", "--help"]),
            Entry("floor: python -c pass", [sys.executable, "-c", "pass"]),
        ]
        self.referee.race("Start", entries)

    def _trainer(
        self,
        label: str,
        sources: Sequence[Path],
        *,
        size: int = 0,
        pattern: str = "nanochat",
        threads: int = 0,
    ) -> Entry:
        run = self._fresh()
        command = [TOKTUI, "train", *sources, "--headless", "--out", run, "--pattern", pattern]
        command += ["--vocab-size", size or self.vocab_size, "--threads", threads or self.threads]
        return Entry(label, command, [run], partial(_stages, run))

    def _encoder(self, label: str, run: Path, source: Path, threads: int = 0) -> Entry:
        out = self._fresh(".npy")
        command = [TOKTUI, "encode", run, source, "--out", out, "--delimiter", "none"]
        command += ["--threads", threads or self.threads]
        return Entry(label, command, [out, out.with_suffix(".npy.json")])

    def _chatml_run(self, corpus: Corpus) -> Path:
        trainer = self._trainer("", [corpus.path("text")], pattern=_ENCODING_PATTERN)
        trainer.command = [*trainer.command, "--chat-template", "chatml"]
        return _run_untimed(trainer)

    def _chat_encoder(
        self, label: str, model: Path, chats: Path, suffix: str, template: Path | None = None
    ) -> Entry:
        out = self._fresh(suffix)
        command = [
            TOKTUI,
            "encode",
            model,
            chats,
            "--chat",
            "--out",
            out,
            "--threads",
            self.threads,
        ]
        command += ["--chat-template", template] if template else []
        beside = out.with_suffix(".mask.npy"), out.with_suffix(f"{suffix}.json")
        return Entry(label, command, [out, *beside])

    def _compare_chats(self, ours: Entry, other: Entry, same_tags: bool) -> str:
        """Tags may include the line end after a turn, which a derived mask leaves out."""
        ids, masks = (elsewhere(_same_values, ours.outputs[n], other.outputs[n]) for n in (0, 1))
        if not ids or (same_tags and not masks):
            self.referee.faults.append(f"{other.label} gave other ids or masks")
            return "DIFFERENT ids or masks"
        return "identical ids and masks" if masks else "identical ids, another mask"

    def _tokenizer(self, corpus: Corpus) -> Path:
        """A run for the encoders, with the exports that the peers load."""
        trainer = self._trainer("", [corpus.path("text")], pattern=_ENCODING_PATTERN)
        run = _run_untimed(trainer)
        for name, path in (("tiktoken", "ranks.tiktoken"), ("hf", "hf")):
            command = [TOKTUI, "export", run, "--format", name, "--out", run / path]
            subprocess.run(command, check=True, capture_output=True)
        return run

    def _tokenizer_json(self, name: str) -> Path:
        """A model's own `tokenizer.json`, or an export, so that every tool loads the same file."""
        path = Path(name)
        for file in (path, path / "tokenizer.json"):
            if file.name == "tokenizer.json" and file.is_file():
                return file
        folder = self._fresh()
        command = [TOKTUI, "export", name, "--format", "hf", "--out", folder]
        return _run_untimed(Entry("", command, [folder])) / "tokenizer.json"

    def _peer_model(self, peer: Peer, model: Path, text: Path, ours: Entry) -> Entry:
        out = self._fresh(".npy")
        entry = Entry(
            peer.label, [peer.python(self.work), DRIVERS / "model.py", text, model, out], [out]
        )
        self._require_same_ids(ours, entry)
        return entry

    def _peer_trainer(self, peer: Peer, source: Path, size: int, ours: Entry) -> Entry:
        out, regex = self._fresh(), _core.PATTERNS[peer.pattern]
        command = [peer.python(self.work), DRIVERS / "train.py", peer.package, source]
        command += [size, regex, self.threads, out]
        label = f"{peer.label}, {_FORM_NAMES[peer.form]}"

        def remark() -> str:
            run, split = ours.outputs[0], ""
            if peer.pattern not in ours.command:
                twin = self._trainer("", [source], size=size + SPECIALS, pattern=peer.pattern)
                run, split = _run_untimed(twin), f"{peer.pattern} split; "
            return split + self._verdict(label, elsewhere(_merge_overlap, run, out), peer.exact)

        return Entry(label, command, [out], remark)

    def _peer_encoder(self, peer: Peer, run: Path, text: Path, ours: Entry) -> Entry:
        out, dtype = self._fresh(".npy"), "uint16" if self.vocab_size <= 2**16 else "uint32"
        command = [peer.python(self.work), DRIVERS / "encode.py", peer.package, text, run]
        command += [_core.PATTERNS[peer.pattern], self.threads, dtype, out]
        entry = Entry(peer.label, command, [out])
        self._require_same_ids(ours, entry)
        return entry

    def _floor(self, corpus: Corpus, form: Form) -> Entry:
        command = [sys.executable, DRIVERS / "floor.py", corpus.path(form), self.threads]
        return Entry(f"floor: reading {_FORM_NAMES[form]}", command)

    def _require_same_merges(self, first: Entry, *others: Entry) -> None:
        def remark(entry: Entry) -> str:
            overlap = elsewhere(_merge_overlap, first.outputs[0], entry.outputs[0])
            return f"{_stages(entry.outputs[0])}; {self._verdict(entry.label, overlap)}"

        for entry in others:
            entry.remark = partial(remark, entry)

    def _require_same_ids(self, first: Entry, *others: Entry) -> None:
        def remark(entry: Entry) -> str:
            if _ids_digest(entry.outputs[0]) == _ids_digest(first.outputs[0]):
                return "identical ids"
            self.referee.faults.append(f"{entry.label} gave other ids")
            return "DIFFERENT ids"

        for entry in others:
            entry.remark = partial(remark, entry)

    def _verdict(self, label: str, overlap: float | None, exact: bool = True) -> str:
        if overlap is None:
            return "identical merges"
        if exact:
            self.referee.faults.append(f"{label} gave other merges")
        return f"{'DIFFERENT merges' if exact else 'other rules'}, {overlap:.1%} of tokens shared"

    def _compare_results(self, ours: Entry, other: Entry) -> str:
        if _reported(ours, "digest") == _reported(other, "digest"):
            return "identical results"
        self.referee.faults.append(f"{other.label} gave other results")
        return "DIFFERENT results"

    def _chosen(self, peers: Sequence[Peer]) -> list[Peer]:
        return [peer for peer in peers if peer.package in self.packages]

    def _title(self, verb: str, corpus: Corpus) -> str:
        return f"{verb} {corpus.name}, {_megabytes(corpus.path('text'))}"

    def _fresh(self, suffix: str = "") -> Path:
        return self.scratch / f"out-{next(_numbers)}{suffix}"


def _run_untimed(trainer: Entry) -> Path:
    trainer.run()
    if trainer.failure:
        sys.exit(f"toktui {trainer.failure}")
    return trainer.outputs[0]


def _reported(entry: Entry, key: str) -> Any:
    """A value from the JSON that the entry's command wrote."""
    return json.loads(entry.outputs[0].read_bytes())[key]


def _megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.0f} MB"


def _stages(run: Path) -> str:
    seconds = json.loads((run / "run.json").read_bytes())["seconds"]
    return ", ".join(f"{stage} {time:.2f}" for stage, time in seconds.items() if time >= 0.005)


def _merged_tokens(path: Path) -> list[bytes]:
    if path.is_file():
        return [bytes.fromhex(line) for line in path.read_text(encoding="utf-8").split()]
    from toktui.engine.runs.loading import load_vocabulary

    return [token for token in load_vocabulary(path).tokens[256:] if token]


def _merge_overlap(ours: Path, theirs: Path) -> float | None:
    """The share of tokens in common, or None if they are the same and in the same order."""
    first, second = _merged_tokens(ours), _merged_tokens(theirs)
    return None if first == second else len({*first} & {*second}) / max(len(first), len(second))


def _same_values(first: Path, second: Path) -> bool:
    import numpy

    return bool(numpy.array_equal(numpy.load(first), numpy.load(second)))


def _template_of(model: Path) -> str:
    from toktui.engine.runs.loading import load_vocabulary

    return load_vocabulary(model).chat_template or ""


def _compression(tokenizer: Path, held_out: Path) -> str:
    """A character that has no token is dropped, as `tokenizers` drops it."""
    from toktui.engine.runs.loading import load_vocabulary

    encoder, tokens = load_vocabulary(tokenizer).corpus_encoder(skip_unknown=True), 0
    for documents in batches_from_text(held_out):
        tokens += sum(encoder.histogram(_core.Batch.from_strings(documents), _core.Stop()))
    return f"{tokens:,} held-out tokens"


def _ids_digest(npy: Path) -> bytes:
    with npy.open("rb") as file:
        file.seek(10 + int.from_bytes(file.read(10)[8:], "little"))
        return hashlib.file_digest(file, "sha256").digest()
