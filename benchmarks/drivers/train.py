"""train.py PACKAGE CORPUS SIZE REGEX THREADS OUT: trains, and writes each merged token in hex."""

import io
import sys
from collections.abc import Iterable
from pathlib import Path

from documents import SEPARATOR, batches_from_text, from_parquet


def rustbpe(corpus: Path, size: int, regex: str, threads: int) -> list[bytes]:
    from rustbpe import Tokenizer

    tokenizer = Tokenizer()
    tokenizer.train_from_iterator(from_parquet(corpus), size, pattern=regex)
    return by_id((bytes(token), rank) for token, rank in tokenizer.get_mergeable_ranks())


def gigabpe(corpus: Path, size: int, regex: str, threads: int) -> list[bytes]:
    from gigabpe import train_bpe

    vocabulary, _ = train_bpe([str(corpus)], size, pretokenizer="bytelevel", threads=threads)
    return from_gpt2_spelling(vocabulary)


def gigatoken(corpus: Path, size: int, regex: str, threads: int) -> list[bytes]:
    from gigatoken import train_bpe

    vocabulary, _ = train_bpe(str(corpus), size, [], "raw_token_ids", SEPARATOR.encode())
    return by_id((token, rank) for rank, token in vocabulary.items())


def ffbpe(corpus: Path, size: int, regex: str, threads: int) -> list[bytes]:
    from ffbpe import BpeTrainer, PreTokenizer

    counter = PreTokenizer([], pat_str=regex).word_counter()
    counter.add_source(from_parquet(corpus))
    trainer = BpeTrainer([], unit="byte", initial_alphabet="raw", tie_break="smallest_pair_id")
    trainer.add_word_counter(counter)
    trainer.train(size)
    return by_id(trainer.vocab.items())


def tokenizers(corpus: Path, size: int, regex: str, threads: int) -> list[bytes]:
    from tokenizers import Regex, Tokenizer, models, trainers
    from tokenizers.pre_tokenizers import ByteLevel, Sequence, Split

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = Sequence(
        [Split(Regex(regex), "isolated"), ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    trainer = trainers.BpeTrainer(
        vocab_size=size, initial_alphabet=ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(from_parquet(corpus), trainer)
    return from_gpt2_spelling(tokenizer.get_vocab())


def sentencepiece(corpus: Path, size: int, regex: str, threads: int) -> list[bytes]:
    """Train with SentencePiece, which merges characters and has a split of its own."""
    from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

    model = io.BytesIO()
    SentencePieceTrainer.train(
        input=str(corpus),
        model_writer=model,
        model_type="bpe",
        vocab_size=size,
        hard_vocab_limit=False,
        byte_fallback=True,
        normalization_rule_name="identity",
        max_sentence_length=2**30,
        num_threads=threads,
        minloglevel=2,
    )
    pieces = SentencePieceProcessor(model_proto=model.getvalue())
    learned = (rank for rank in range(len(pieces)) if not pieces.is_byte(rank))
    return [pieces.id_to_piece(rank).replace("▁", " ").encode() for rank in learned]


def smoltoken(corpus: Path, size: int, regex: str, threads: int) -> list[bytes]:
    from smoltoken import BytePairTokenizer

    tokenizer = BytePairTokenizer("peer", pattern=regex, special_tokens=set(), n_vocab=size)
    tokenizer.train(data=[text for batch in batches_from_text(corpus) for text in batch])
    return [bytes(tokenizer._core.decode([rank])) for rank in range(size)]


def by_id(ranks: Iterable[tuple[bytes, int]]) -> list[bytes]:
    return [token for token, _ in sorted(ranks, key=lambda entry: entry[1])]


def from_gpt2_spelling(vocabulary: dict[str, int]) -> list[bytes]:
    printable = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    moved = dict(enumerate(sorted(set(range(256)) - printable), start=256))
    return by_id((text.translate(moved).encode("latin-1"), n) for text, n in vocabulary.items())


if __name__ == "__main__":
    package, corpus, size, regex, threads, out = sys.argv[1:]
    tokens = globals()[package](Path(corpus), int(size), regex, int(threads))
    Path(out).write_text(
        "\n".join(token.hex() for token in tokens if len(token) > 1), encoding="utf-8"
    )
