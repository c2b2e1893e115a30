"""Writes a GGUF file with a vocabulary and no weights, for llama.cpp.

An obstacle is a reason why the format cannot hold a tokenizer. A role is the job that a special
token has for a model, such as bos, eos or pad.
"""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from toktui.engine.formats import llama_cpp, merge_lists, pieces, spelling
from toktui.engine.formats.base import Format, MismatchError, Verification, needs_merging
from toktui.engine.formats.checks import first_difference, installed_version, not_installed
from toktui.engine.formats.hf import processors, settings
from toktui.engine.tokenizer.vocabulary import Vocabulary

_PROGRAM = "llama-tokenize"
_PROGRAM_SECONDS = 120


def _write(vocabulary: Vocabulary) -> list[bytes]:
    import gguf

    is_by_score = bool(vocabulary.stages.metaspace)
    model = "llama" if is_by_score else "gpt2"  # GGUF's names for these two styles of BPE
    with tempfile.TemporaryDirectory(prefix="toktui-") as scratch:
        path = Path(scratch, FORMAT.default_name)
        writer = gguf.GGUFWriter(path, model)
        writer.add_tokenizer_model(model)
        if _is_like_phi3(vocabulary):
            writer.add_name("Phi-3 vocabulary")
        (_add_scored_pieces if is_by_score else _add_tokens_and_merges)(writer, vocabulary)
        _add_roles(writer, vocabulary)
        _add_templates(writer, vocabulary)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        return [path.read_bytes()]


def _add_tokens_and_merges(writer: Any, vocabulary: Vocabulary) -> None:
    split = llama_cpp.split_of(vocabulary)
    assert split, "the obstacle was checked"
    texts, kinds = pieces.texts_and_kinds(vocabulary)
    writer.add_tokenizer_pre(split.name)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) for pair in merge_lists.spell(vocabulary)[1]])


def _add_scored_pieces(writer: Any, vocabulary: Vocabulary) -> None:
    found = pieces.from_vocabulary(vocabulary)
    texts = list(found.texts)
    # llama.cpp finds added tokens before it turns spaces into `▁`, so write them with real spaces.
    for token in (token for token in vocabulary.stages.always_matched if token.normalized):
        texts[token.id] = token.text.replace(spelling.SPACE_MARK, " ")
    writer.add_tokenizer_pre("default")
    writer.add_token_list(texts)
    writer.add_token_scores(found.scores)
    writer.add_token_types(found.kinds)
    writer.add_add_space_prefix(vocabulary.stages.prefix_space != "never")
    if (unknown_id := vocabulary.model.fallback.unknown_id) is not None:
        writer.add_unk_token_id(unknown_id)


def _wrapping(vocabulary: Vocabulary) -> processors.Wrapping:
    return processors.wrapping(settings.processor_of(vocabulary))


def _roles(vocabulary: Vocabulary) -> dict[str, str]:
    """The text of the token for each role.

    A missing bos or eos is taken from the tokens that the post-processor puts around a text.
    """
    sides = zip(("bos", "eos"), _wrapping(vocabulary), strict=True)
    added = {role: side[0] for role, side in sides if side and side[0] in vocabulary.named}
    return settings.with_usual_roles(vocabulary) | added | dict(vocabulary.roles)


def _add_roles(writer: Any, vocabulary: Vocabulary) -> None:
    ids = {role: vocabulary.named[text] for role, text in _roles(vocabulary).items()}
    # If bos or eos is missing, llama.cpp uses a fixed id for it. So a tokenizer that has only one
    # of the two gets that token for both.
    if ends := [ids[role] for role in ("bos", "eos") if role in ids]:
        writer.add_bos_token_id(ends[0])
        writer.add_eos_token_id(ends[-1])
    if "pad" in ids:
        writer.add_pad_token_id(ids["pad"])
    before, after = _wrapping(vocabulary)
    writer.add_add_bos_token(bool(before))
    writer.add_add_eos_token(bool(after))


def _add_templates(writer: Any, vocabulary: Vocabulary) -> None:
    """Write the chat templates. `add_chat_template` would list their names in a varying order."""
    templates = settings.named_templates(vocabulary)
    if default := templates.pop("default", None):
        writer.add_chat_template(default)
    others = {re.sub("[^A-Za-z0-9]", "_", name): text for name, text in templates.items()}
    for name, template in others.items():
        writer.add_string(f"tokenizer.chat_template.{name}", template)
    if others:
        writer.add_array("tokenizer.chat_templates", list(others))


def _is_like_phi3(vocabulary: Vocabulary) -> bool:
    """Whether this tokenizer strips whitespace after added tokens exactly as Phi-3's does.

    llama.cpp does that for any model with "phi-3" in its name, but then fails unless the file has
    Phi-3's special tokens. So this requires those tokens too.
    """
    heeding = {token for token in vocabulary.stages.added if token.heeds_neighbours}
    has_its_tokens = llama_cpp.PHI3_PLAIN | {"</s>"} <= vocabulary.named.keys()
    return has_its_tokens and heeding == set(llama_cpp.as_in_phi3(vocabulary.named))


def _obstacle_in_added_tokens(vocabulary: Vocabulary) -> str | None:
    """Why llama.cpp would treat the text beside an added token differently, or None.

    llama.cpp finds added tokens in the raw text, and treats what follows one as a new text.
    """
    stages, is_like_phi3 = vocabulary.stages, _is_like_phi3(vocabulary)
    for token in stages.added:
        if token.heeds_neighbours and not is_like_phi3:
            return f"the file cannot say that {token.text!r} takes whitespace or must stand alone"
        if token.normalized and stages.prefix_space != "never":
            return f"llama.cpp would put other spaces beside {token.text!r}"
    return None


def _obstacle_to_scores(vocabulary: Vocabulary) -> str | None:
    if not vocabulary.model.fallback.byte_ids:
        return "llama.cpp spells unknown characters in bytes, and this tokenizer has no byte tokens"
    in_spaces = pieces.obstacle_at_leading_space(vocabulary.stages, "llama.cpp")
    return in_spaces or pieces.obstacle(vocabulary)


def _obstacle_to_merges(vocabulary: Vocabulary) -> str | None:
    if obstacle := needs_merging(vocabulary) or merge_lists.spelling_clash(vocabulary):
        return obstacle
    if (split := llama_cpp.split_of(vocabulary)) is None:
        own = f"the pattern {vocabulary.pattern_name}" if vocabulary.pattern_name else "this one's"
        return f"llama.cpp has no split like {own} (it has {llama_cpp.PATTERNS_IT_HAS})"
    if split.difference:
        return (
            f"llama.cpp's nearest split, {split.name}, gives other ids for {split.difference} "
            f"(it has {llama_cpp.PATTERNS_IT_HAS})"
        )
    if split.whole_words != vocabulary.model.whole_words and (
        token := merge_lists.unreachable_token(vocabulary)
    ):
        return f"no merge makes {token!r}, and llama.cpp's {split.name} treats it differently"
    return None


def why_llama_cpp_cannot_run(vocabulary: Vocabulary) -> str | None:
    find_obstacle = _obstacle_to_scores if vocabulary.stages.metaspace else _obstacle_to_merges
    if obstacle := find_obstacle(vocabulary) or _obstacle_in_added_tokens(vocabulary):
        return obstacle
    if vocabulary.stages.normalization == "nfkc":
        return "llama.cpp does not normalise, and NFKC changes ordinary text, such as '…'"
    roles = _roles(vocabulary)
    for role, side in zip(("bos", "eos"), _wrapping(vocabulary), strict=True):
        if side not in ((), (roles.get(role),)):
            return f"it adds {' '.join(side)} to each text, where llama.cpp can add only {role}"
    return None


def _obstacle(vocabulary: Vocabulary) -> str | None:
    if obstacle := why_llama_cpp_cannot_run(vocabulary):
        return obstacle
    if not installed_version("gguf"):
        return "it is written by the gguf package, which is not installed (pip install gguf)"
    return None


def _warnings(vocabulary: Vocabulary, path: Path) -> Iterator[str]:
    if vocabulary.stages.normalization:  # NFC, which most text is in already
        yield "llama.cpp does not normalise. For the same ids, give it text that is in NFC."
    if not _roles(vocabulary).keys() & {"bos", "eos"}:
        taken = 2 if vocabulary.stages.metaspace else 11
        yield f"It has no end token, so llama.cpp will take id {taken} for one. Train with --eos."


def _verify(files: Sequence[Path], vocabulary: Vocabulary, texts: Sequence[str]) -> Verification:
    """Compare llama.cpp's ids with ours, with special tokens matched as they are in a prompt.

    llama.cpp also treats some other added tokens as special because of their names, such as
    `<|fim_prefix|>`.
    """
    if not (program := shutil.which(_PROGRAM)):
        return not_installed(_PROGRAM, "it comes with llama.cpp")
    left_out = ["text that is not in NFC"] * bool(vocabulary.stages.normalization)
    # Join the texts into one prompt, because the program loads the vocabulary again for each
    # prompt.
    text = vocabulary.splitter.normalize(".\n".join(texts) + ".")
    before, after = ([vocabulary.named[t] for t in side] for side in _wrapping(vocabulary))
    # Without a bos, llama-tokenize adds no eos either, although llama.cpp's library does.
    if after and not before:
        after = []
        left_out.append(f"the eos after a text, which {_PROGRAM} adds only with a bos")
    ours = [*before, *vocabulary.encoder.allow(list(vocabulary.specials)).encode(text), *after]
    if ours != (theirs := _tokenize(program, files[0], text)):
        raise MismatchError(f"{_PROGRAM} {first_difference(ours, theirs, vocabulary)}")
    left_out += ["the chat template"] * bool(settings.named_templates(vocabulary))
    summary = (
        f"{_PROGRAM} gives the same ids on {len(texts):,} texts ({len(ours):,} tokens), "
        "with special tokens."
    )
    return Verification(True, summary + f" Not compared: {'; '.join(left_out)}." * bool(left_out))


def _tokenize(program: str, model: Path, text: str) -> list[int]:
    prompt = model.with_name("prompt.txt")
    prompt.write_bytes(text.encode())
    command = [program, "--model", str(model), "--file", str(prompt), "--ids", "--no-escape"]
    done = subprocess.run(command, capture_output=True, timeout=_PROGRAM_SECONDS, check=False)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines() or ["it gave no reason"]
        reason = next((line for line in lines if "error" in line), lines[-1])
        raise MismatchError(f"{_PROGRAM} cannot use it ({reason.strip()})")
    return list(json.loads(done.stdout))


def _usage(path: Path, vocabulary: Vocabulary) -> str:
    return f"""\
from gguf import GGUFReader  # to encode with it: llama-tokenize --model FILE --prompt TEXT
fields = GGUFReader({str(path)!r}).fields"""


FORMAT = Format(
    name="gguf",
    readers="llama.cpp",
    holds="a vocabulary without weights",
    default_name="vocab.gguf",
    write=_write,
    verify=_verify,
    usage=_usage,
    obstacle=_obstacle,
    caveat=llama_cpp.advice,
    warnings=_warnings,
)
