"""What is raced against what."""

import re
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.corpora import Corpus, elsewhere, one_word
from benchmarks.entries import FORM_NAMES, SPECIALS, TOKTUI, Entries, run_untimed
from benchmarks.peers import (
    DRIVERS,
    ENCODERS,
    GIGATOKEN,
    IN_PYTHON,
    SMOLTOKEN,
    TRAINERS,
    TRANSFORMERS,
    Form,
)
from benchmarks.race import Entry
from benchmarks.results import compression, megabytes, reported, template_of
from toktui.rustbpe import _core

_GENERATION = re.compile(r"(\{%-?\s*(?:end)?)generation")


@dataclass(frozen=True)
class Cases(Entries):
    """Each method of this class is a case, and its docstring is the case's help."""

    def train(self, corpus: Corpus) -> None:
        """Against the other trainers, from text and from Parquet."""
        forms: tuple[Form, ...] = ("text", "parquet")
        ours = [self._trainer(f"toktui, {FORM_NAMES[f]}", [corpus.path(f)]) for f in forms]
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
                entry.remark = partial(elsewhere, compression, entry.outputs[0], held_out)
            title = f"Train {corpus.name}, {megabytes(text)}, like {name}"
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
                    entry.read_seconds = partial(reported, entry, "seconds")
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
        runs = {"plain": run_untimed(plain), "superwords": run_untimed(superwords)}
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
        self.referee.race(f"Train {megabytes(text)} of {corpus.name}, 500 tokens", [ours, *theirs])

    def jsonl(self, corpus: Corpus) -> None:
        """JSON Lines against the same text as a text file."""
        forms: tuple[Form, ...] = ("text", "jsonl")
        trainers = [self._trainer(FORM_NAMES[form], [corpus.path(form)]) for form in forms]
        self._require_same_merges(*trainers)
        self.referee.race(self._title("Train", corpus) + ", by kind of file", trainers)
        run = self._tokenizer(corpus)
        encoders = [self._encoder(FORM_NAMES[form], run, corpus.path(form)) for form in forms]
        self._require_same_ids(*encoders)
        self.referee.race(self._title("Encode", corpus) + ", by kind of file", encoders)

    def chat(self, corpus: Corpus) -> None:
        """Conversations with masks, against apply_chat_template: with each --model, or ChatML."""
        chats = corpus.conversations(self.conversations)
        for name in self.tokenizers or [self._chatml_run(corpus)]:
            model = self._tokenizer_json(str(name)).parent
            template = elsewhere(template_of, model)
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
            title = f"Encode {self.conversations:,} conversations, {megabytes(chats)}"
            self.referee.race(
                title + (f", with {name}" if self.tokenizers else ""), [*entries, *theirs]
            )

    def scaling(self, corpus: Corpus) -> None:
        """1, 2 and 32 threads, and every core, with the time of each phase."""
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
            entries.append(self._trainer(f"Chinese and Japanese, {megabytes(cjk)}", [cjk]))
        self.referee.race(self._title("Train", corpus) + ", grown", entries)

    def word(self, size: int) -> None:
        """One huge word of ACGT."""
        text = one_word(self.work, size)
        trainer = self._trainer("train", [text])
        encoder = self._encoder("encode", trainer.outputs[0], text)
        self.referee.race(f"One word of ACGT, {megabytes(text)}", [trainer, encoder])

    def start(self) -> None:
        """How long the help takes."""
        entries = [
            Entry("toktui --help", [TOKTUI, "--help"]),
            Entry("toktui train --help", [TOKTUI, "train", "--help"]),
            Entry("floor: python -c pass", [sys.executable, "-c", "pass"]),
        ]
        self.referee.race("Start", entries)
