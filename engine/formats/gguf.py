"""A GGUF file with a vocabulary and no weights, for llama.cpp."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from toktui.engine.formats import llama_cpp, merge_lists, spelling
from toktui.engine.formats.base import Format, MismatchError, Verification, needs_merging
from toktui.engine.formats.checks import first_difference, installed_version, not_installed
from toktui.engine.formats.hf import settings
from toktui.engine.formats.hf.writing import names_by_id
from toktui.engine.tokenizer.vocabulary import Vocabulary

_PROGRAM = "llama-tokenize"
_PROGRAM_SECONDS = 120


def _write(vocabulary: Vocabulary) -> list[bytes]:
    import gguf

    split = llama_cpp.split_of(vocabulary)
    assert split, "the obstacle was checked"
    texts, kinds = zip(*_entries(vocabulary, gguf.TokenType), strict=True)
    with tempfile.TemporaryDirectory(prefix="toktui-") as scratch:
        path = Path(scratch, FORMAT.default_name)
        writer = gguf.GGUFWriter(path, "gpt2")
        writer.add_tokenizer_model("gpt2")  # its name for any byte-level BPE
        writer.add_tokenizer_pre(split.name)
        writer.add_token_list(texts)
        writer.add_token_types(kinds)
        writer.add_token_merges([" ".join(pair) for pair in merge_lists.spell(vocabulary)[1]])
        _add_roles(writer, vocabulary)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        return [path.read_bytes()]


def _entries(vocabulary: Vocabulary, kinds: Any) -> Iterator[tuple[str, int]]:
    ordinary, names = spelling.spell_tokens(vocabulary), names_by_id(vocabulary)
    for rank in range(vocabulary.size):
        if text := names.get(rank):
            yield text, kinds.CONTROL if text in vocabulary.specials else kinds.USER_DEFINED
        elif text := ordinary.get(rank):
            yield text, kinds.NORMAL
        else:
            yield f"[PAD{rank}]", kinds.UNUSED


def _add_roles(writer: Any, vocabulary: Vocabulary) -> None:
    ids = {
        role: vocabulary.named[text] for role, text in settings.with_usual_roles(vocabulary).items()
    }
    # llama.cpp takes id 11 for either one that is missing.
    if ends := [ids[role] for role in ("bos", "eos") if role in ids]:
        writer.add_bos_token_id(ends[0])
        writer.add_eos_token_id(ends[-1])
    if "pad" in ids:
        writer.add_pad_token_id(ids["pad"])
    writer.add_add_bos_token(_adds_bos(vocabulary))
    writer.add_add_eos_token(False)
    if template := settings.template_of(vocabulary):
        writer.add_chat_template(template)


def _adds_bos(vocabulary: Vocabulary) -> bool:
    """Whether the model's post-processor begins each text with bos."""
    processor = vocabulary.config.components.get("post_processor") or {}
    for each in processor.get("processors", [processor]):
        match each.get("single"):
            case [{"SpecialToken": {"id": text}}, *_]:
                return bool(text == settings.with_usual_roles(vocabulary).get("bos"))
    return False


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if obstacle := needs_merging(vocabulary) or merge_lists.spelling_clash(vocabulary):
        return obstacle
    if (split := llama_cpp.split_of(vocabulary)) is None:
        own = f"the pattern {vocabulary.pattern_name}" if vocabulary.pattern_name else "this one's"
        return f"llama.cpp has no split like {own} (it has {llama_cpp.PATTERNS_IT_HAS})"
    if split.whole_words != vocabulary.whole_words and (
        token := merge_lists.unreachable_token(vocabulary)
    ):
        return f"no merge makes {token!r}, and llama.cpp's {split.name} treats it differently"
    if not installed_version("gguf"):
        return "it is written by the gguf package, which is not installed (pip install gguf)"
    return None


def _warnings(vocabulary: Vocabulary, path: Path) -> Iterator[str]:
    if (split := llama_cpp.split_of(vocabulary)) and split.difference:
        yield f"llama.cpp's nearest split, {split.name}, gives other ids for {split.difference}."
    if vocabulary.normalization:
        form = vocabulary.normalization.upper()
        yield f"llama.cpp does not normalise. For the same ids, give it text that is in {form}."
    if any(t.lstrip or t.rstrip or t.single_word for t in vocabulary.always_matched):
        yield "The file cannot say which added tokens take whitespace or must stand alone."
    if not settings.with_usual_roles(vocabulary).keys() & {"bos", "eos"}:
        yield "It has no end token, so llama.cpp will take id 11 for one. Train with --eos."


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    if not (program := shutil.which(_PROGRAM)):
        return not_installed(_PROGRAM, "it comes with llama.cpp")
    split, left_out = llama_cpp.split_of(vocabulary), ""
    if split and split.difference:
        texts, left_out = list(filter(str.isascii, texts)), f" Not compared: {split.difference}."
    # One prompt, since the program loads the vocabulary anew for each.
    text = vocabulary.splitter.normalize(".\n".join(texts) + ".")
    prompt = files[0].with_name("prompt.txt")
    prompt.write_bytes(text.encode())
    flags = ("--ids", "--no-bos", "--no-escape", "--no-parse-special")
    command = [program, "--model", str(files[0]), "--file", str(prompt), *flags]
    done = subprocess.run(command, capture_output=True, timeout=_PROGRAM_SECONDS, check=False)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines() or ["it gave no reason"]
        reason = next((line for line in lines if "error" in line), lines[-1])
        raise MismatchError(f"{_PROGRAM} cannot use it ({reason.strip()})")
    ours, theirs = vocabulary.encoder.encode(text), json.loads(done.stdout)
    if ours != theirs:
        raise MismatchError(f"{_PROGRAM} {first_difference(ours, theirs, vocabulary)}")
    summary = f"{_PROGRAM} gives the same ids on {len(texts):,} texts ({len(ours):,} tokens)."
    return Verification(True, summary + left_out)


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
from gguf import GGUFReader  # to encode with it: llama-tokenize --model FILE --prompt TEXT
fields = GGUFReader({str(path)!r}).fields"""


FORMAT = Format(
    name="gguf",
    readers="llama.cpp: a vocabulary without weights",
    default_name="vocab.gguf",
    write=_write,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
    caveat=llama_cpp.advice,
    warnings=_warnings,
)
