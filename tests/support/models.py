"""Small generated models, as folders in Hugging Face's layout."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from support.exports import export_job
from support.training import HANGUL, documents, train, write
from toktui.engine.exporting.request import Export
from toktui.engine.recipe.pruning import make_pruning_recipe
from toktui.engine.runs.loading import load_tokenizer
from toktui.engine.workflows.prune import PruneRequest

WIDTH = 16
INPUT, OUTPUT, BIAS = "model.embed_tokens.weight", "lm_head.weight", "lm_head.bias"
TEMPLATE = (
    "{% for m in messages %}{{ '<s>' + m.role + '\\n' + m.content + '</s>' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<s>assistant\\n' }}{% endif %}"
)
_TEXTS = (*documents(60), "user\nassistant\n" * 40)


@cache
def byte_level_tokenizer():
    """Its specials come last, so pruning moves them. It lacks the bytes that begin emoji."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = sorted(set(pre_tokenizers.ByteLevel.alphabet()) - set("ðñòóô"))
    trainer = trainers.BpeTrainer(vocab_size=997, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(_TEXTS, trainer)
    tokenizer.add_tokens(["<think>"])
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 998)])
    return tokenizer.to_str()


@cache
def byte_fallback_tokenizer():
    """As Llama 2's: characters, no split, and bytes for whatever it lacks."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

    draft = Tokenizer(models.BPE())
    draft.pre_tokenizer = pre_tokenizers.Metaspace()
    lines = [line for text in _TEXTS for line in text.splitlines()]
    draft.train_from_iterator(lines, trainers.BpeTrainer(vocab_size=741, show_progress=False))
    model = json.loads(draft.to_str())["model"]
    texts = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    texts += sorted(model["vocab"], key=lambda text: (len(text) == 1, model["vocab"][text]))
    vocab, merges = {text: i for i, text in enumerate(texts)}, list(map(tuple, model["merges"]))
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1)])
    tokenizer.add_special_tokens(texts[:3])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    return tokenizer.to_str()


def write_tokenizer(folder, tokenizer=byte_level_tokenizer):
    """Both have 1,000 ids. Returns the settings that name ids."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(tokenizer(), encoding="utf-8")
    roles = {"bos_token": "<s>", "eos_token": "</s>"}
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": TEMPLATE, **roles}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings), encoding="utf-8")
    ids = {token["content"]: token["id"] for token in json.loads(tokenizer())["added_tokens"]}
    return {f"{role}_id": ids[text] for role, text in roles.items()}


def write_model(folder, *, rows=1000, tensors=None, generation=None, **config):
    """An untied model with no layers, which is enough where nothing runs it."""
    usual = {"model_type": "llama", "vocab_size": rows, "hidden_size": WIDTH}
    usual["num_attention_heads"] = 2
    config = {**usual, **write_tokenizer(folder), **config}
    (folder / "config.json").write_text(
        json.dumps({"tie_word_embeddings": False, **config}), encoding="utf-8"
    )
    if generation:
        (folder / "generation_config.json").write_text(json.dumps(generation), encoding="utf-8")
    random = np.random.default_rng(0).normal
    shapes = {"model.embed_tokens.weight": (rows, WIDTH), "lm_head.weight": (rows, WIDTH)}
    shapes |= {"lm_head.bias": (rows,), "model.norm.weight": (WIDTH,)}
    weights = {name: random(size=shape).astype(np.float32) for name, shape in shapes.items()}
    weights = {name: a for name, a in {**weights, **(tensors or {})}.items() if a is not None}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def weights(folder):
    return load_file(folder / "model.safetensors")


def settings(folder, name="config.json"):
    return json.loads((folder / name).read_bytes())


def folder_contents(folder):
    """Each file's bytes by its relative path."""
    files = filter(Path.is_file, folder.rglob("*"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def extend(base, folder, add=200, texts=None, **options):
    """Add Korean, and return the run's folder."""
    source = write(folder / "korean.txt", texts or documents(60, letters=HANGUL))
    return train(source, extend=base, add=add, **options).run.path


def prune(base, folder, size=600, texts=None, **options):
    source = write(folder / "domain.txt", texts or documents(3, lexicon=100))
    return (
        PruneRequest(base, make_pruning_recipe(source, vocab_size=size, **options)).job().result()
    )


def export_model(run, out, *, force=False, **settings):
    job = export_job(
        load_tokenizer(run), [Export.to("model", out).with_settings(**settings)], force=force
    )
    return job.result()[0]


def id_map(run, folder):
    path = folder / "id_map.json"
    export_job(load_tokenizer(run), [Export.to("id-map", path)], force=True).result()
    return json.loads(path.read_bytes())["old_ids"]
