"""calls.py PACKAGE TOKENIZER_JSON TASK TEXTS OUT: times one way of using a tokenizer from Python.

TEXTS is a JSON list. OUT gets the seconds that the task took, and a digest of its results. Ids go
in and out as lists, and text as strings.
"""

import sys
import time

BATCH = 256


def toktui(model: str) -> tuple:
    import toktui

    tokenizer = toktui.load(model)
    return tokenizer.encode, tokenizer.encode, tokenizer.decode


def gigatoken(model: str) -> tuple:
    from gigatoken import Tokenizer

    backend = Tokenizer(model)
    encode, decode = backend.backend.encode, backend.backend.decode
    return (
        lambda text: encode(text).tolist(),
        backend.encode_batch_list,
        lambda ids: decode(ids).decode(),
    )


def tokenizers(model: str) -> tuple:
    from tokenizers import Tokenizer

    compiled = Tokenizer.from_file(model).compile()
    return (
        lambda text: compiled.encode(text, add_special_tokens=False).ids,
        lambda texts: [each.ids for each in compiled.encode_batch(texts, add_special_tokens=False)],
        lambda ids: compiled.decode(ids, False),
    )


def snaptokens(model: str) -> tuple:
    from snaptokens import Tokenizer

    tokenizer = Tokenizer.from_file(model)
    return (
        lambda text: tokenizer.encode(text).ids,
        lambda texts: [each.ids for each in tokenizer.encode_batch(texts)],
        tokenizer.decode,
    )


def main(package: str, model: str, task: str, texts_file: str, out: str) -> None:
    began = time.perf_counter()
    encode, encode_batch, decode = globals()[package](model)
    results = [encode("A first call.")]
    seconds = time.perf_counter() - began

    import hashlib  # only now, so that loading pays for all that a package imports
    import json
    from pathlib import Path

    if task != "load":
        texts = json.loads(Path(texts_file).read_bytes())
        batches = [texts[at : at + BATCH] for at in range(0, len(texts), BATCH)]
        rows = [ids for batch in batches if task == "decode" for ids in encode_batch(batch)]
        work = {"calls": (encode, texts), "batches": (encode_batch, batches)}
        function, arguments = work.get(task, (decode, rows))
        began = time.perf_counter()
        results = [function(argument) for argument in arguments]
        seconds = time.perf_counter() - began
    digest = hashlib.sha256(json.dumps(results).encode()).hexdigest()
    Path(out).write_text(json.dumps({"seconds": seconds, "digest": digest}), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
