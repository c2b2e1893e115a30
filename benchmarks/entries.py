"""The entries of the races: each tool's command, and the check that its result equals toktui's."""

import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.corpora import Corpus, elsewhere
from benchmarks.peers import (
    DRIVERS,
    Form,
    Peer,
)
from benchmarks.race import Entry, Referee
from benchmarks.results import (
    ids_digest,
    megabytes,
    merge_overlap,
    phase_times,
    reported,
    same_values,
)
from toktui.rustbpe import _core

TOKTUI = Path(sysconfig.get_path("scripts"), "toktui")
SPECIALS = 9
"""toktui counts nanochat's special tokens in its size. The peers learn as many merges."""

FORM_NAMES: dict[Form, str] = {"text": "text", "parquet": "Parquet", "jsonl": "JSON Lines"}
_ENCODING_PATTERN = "rustbpe"  # every encoder has a fast path for it
_numbers = count()


@dataclass(frozen=True)
class Entries:
    """Makes entries with the benchmark's settings. `Cases` puts them into races."""

    referee: Referee
    work: Path
    scratch: Path
    packages: Sequence[str]
    vocab_size: int
    threads: int
    tokenizers: Sequence[str]
    """Open models' tokenizers, as toktui names them."""
    conversations: int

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
        return Entry(label, command, [run], partial(phase_times, run))

    def _encoder(self, label: str, run: Path, source: Path, threads: int = 0) -> Entry:
        out = self._fresh(".npy")
        command = [TOKTUI, "encode", run, source, "--out", out, "--delimiter", "none"]
        command += ["--threads", threads or self.threads]
        return Entry(label, command, [out, out.with_suffix(".npy.json")])

    def _chatml_run(self, corpus: Corpus) -> Path:
        trainer = self._trainer("", [corpus.path("text")], pattern=_ENCODING_PATTERN)
        trainer.command = [*trainer.command, "--chat-template", "chatml"]
        return run_untimed(trainer)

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
        ids, masks = (elsewhere(same_values, ours.outputs[n], other.outputs[n]) for n in (0, 1))
        if not ids or (same_tags and not masks):
            self.referee.faults.append(f"{other.label} gave other ids or masks")
            return "DIFFERENT ids or masks"
        return "identical ids and masks" if masks else "identical ids, another mask"

    def _tokenizer(self, corpus: Corpus) -> Path:
        """A run for the encoders, with the exports that the peers load."""
        trainer = self._trainer("", [corpus.path("text")], pattern=_ENCODING_PATTERN)
        run = run_untimed(trainer)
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
        return run_untimed(Entry("", command, [folder])) / "tokenizer.json"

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
        label = f"{peer.label}, {FORM_NAMES[peer.form]}"

        def remark() -> str:
            run, split = ours.outputs[0], ""
            if peer.pattern not in ours.command:
                twin = self._trainer("", [source], size=size + SPECIALS, pattern=peer.pattern)
                run, split = run_untimed(twin), f"{peer.pattern} split; "
            return split + self._verdict(label, elsewhere(merge_overlap, run, out), peer.exact)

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
        return Entry(f"floor: reading {FORM_NAMES[form]}", command)

    def _require_same_merges(self, first: Entry, *others: Entry) -> None:
        def remark(entry: Entry) -> str:
            overlap = elsewhere(merge_overlap, first.outputs[0], entry.outputs[0])
            return f"{phase_times(entry.outputs[0])}; {self._verdict(entry.label, overlap)}"

        for entry in others:
            entry.remark = partial(remark, entry)

    def _require_same_ids(self, first: Entry, *others: Entry) -> None:
        def remark(entry: Entry) -> str:
            if ids_digest(entry.outputs[0]) == ids_digest(first.outputs[0]):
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
        if reported(ours, "digest") == reported(other, "digest"):
            return "identical results"
        self.referee.faults.append(f"{other.label} gave other results")
        return "DIFFERENT results"

    def _chosen(self, peers: Sequence[Peer]) -> list[Peer]:
        return [peer for peer in peers if peer.package in self.packages]

    def _title(self, verb: str, corpus: Corpus) -> str:
        return f"{verb} {corpus.name}, {megabytes(corpus.path('text'))}"

    def _fresh(self, suffix: str = "") -> Path:
        return self.scratch / f"out-{next(_numbers)}{suffix}"


def run_untimed(trainer: Entry) -> Path:
    trainer.run()
    if trainer.failure:
        sys.exit(f"toktui {trainer.failure}")
    return trainer.outputs[0]
