"""`render_conversation` with templates, against transformers."""

import json
import pickle
import random
from dataclasses import replace

import pytest

import toktui
from support import models
from support.chat import (
    EXCHANGE,
    ROWS,
    SYSTEM,
    TOOLS,
    UNTAGGED,
    assistant,
    call,
    chat_tokenizer,
    learned_texts,
    user,
)
from support.exports import trained
from toktui import HuggingFaceTokenizer, RustBPETokenizer
from toktui.engine.tokenizer import chatml
from toktui.engine.tokenizer.stages import AddedToken

both_masks = pytest.mark.parametrize(
    "template", [chatml.TEMPLATE, UNTAGGED], ids=["tag", "derived"]
)


def model_folder(folder, source, template, **flags):
    """A tokenizer with ChatML's tokens, whose flags are given. Returns transformers' own too."""
    from tokenizers import AddedToken as Token
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(source())
    tokenizer.add_tokens([Token(text, **{"special": True, **flags}) for text in chatml.SPECIALS])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(config), encoding="utf-8")
    return pytest.importorskip("transformers").AutoTokenizer.from_pretrained(folder)


def random_conversations(count):
    rng = random.Random(0)
    words = [
        "Hi",
        " the",
        "\n",
        "\n\n",
        " ",
        "é",
        "e\u0301",
        "12",
        "<",
        "user",
        "assistant",
        "/think",
    ]

    def text():
        return "".join(rng.choices(words, k=rng.randint(0, 6)))

    for _ in range(count):
        turns = [m for _ in range(rng.randint(1, 3)) for m in (user(text()), assistant(text()))]
        yield [SYSTEM] * rng.randint(0, 1) + turns[rng.random() < 0.1 :]


@pytest.mark.filterwarnings("ignore:.*has no token for")
@pytest.mark.parametrize("source", [models.byte_level_tokenizer, models.byte_fallback_tokenizer])
@pytest.mark.parametrize("flags", [{}, {"rstrip": True}, {"special": False, "normalized": True}])
def test_ids_and_masks_are_those_of_transformers(tmp_path, source, flags):
    theirs = model_folder(tmp_path, source, chatml.TEMPLATE, **flags)
    tagged, derived = toktui.load(tmp_path), toktui.load(tmp_path)
    derived.chat_template = UNTAGGED
    engines = tagged, derived, HuggingFaceTokenizer.from_directory(tmp_path)
    for messages in (EXCHANGE, *random_conversations(40)):
        chat = theirs.apply_chat_template(messages, return_assistant_tokens_mask=True)
        for ours in engines:
            assert ours.render_conversation(messages) == (
                chat["input_ids"],
                chat["assistant_masks"],
            )
    for row in ROWS["reasoning"], ROWS["two calls"]:
        chat = theirs.apply_chat_template(
            row["messages"], tools=row.get("tools"), return_assistant_tokens_mask=True
        )
        assert tagged.render_conversation(row) == (chat["input_ids"], chat["assistant_masks"])
    prompt = theirs.apply_chat_template(EXCHANGE[:1], add_generation_prompt=True)["input_ids"]
    assert [ours.render_for_completion(EXCHANGE) for ours in engines] == [prompt] * 3


def test_a_model_that_the_library_runs_gets_the_same_treatment(tmp_path):
    def unigram():
        from tokenizers import Tokenizer, pre_tokenizers
        from tokenizers.models import Unigram

        letters = [(letter, -2.0) for letter in "▁HiYesurantm_d<|>\n"]
        tokenizer = Tokenizer(Unigram([("<unk>", 0.0), *letters, ("<|", -1.0)], unk_id=0))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        return tokenizer.to_str()

    theirs, ours = model_folder(tmp_path, unigram, chatml.TEMPLATE), toktui.load(tmp_path)
    chat = theirs.apply_chat_template(EXCHANGE, return_assistant_tokens_mask=True)
    assert ours.render_conversation(EXCHANGE) == (chat["input_ids"], chat["assistant_masks"])
    ids, _ = ours.render_conversation([user("<|im_end|>")])
    assert (ids.count(ours.encode_special("<|im_end|>")), 0 in ids) == (1, False)
    assert theirs.convert_tokens_to_ids("<|") in ids


def test_chatml_writes_tools_and_reasoning():
    tok = chat_tokenizer()
    messages = [SYSTEM, user("Hi"), assistant(None, reasoning="Hm", tool_calls=[call("Oslo")])]
    ids, mask = tok.render_conversation(messages, tools=TOOLS)
    answer = (
        '<think>\nHm\n</think>\n\n<tool_call>\n{"name": "weather", '
        '"arguments": {"city": "Oslo", "days": 2}}\n</tool_call><|im_end|>'
    )
    assert tok.decode(ids) == (
        f"<|im_start|>system\nBe brief.\n\n<tools>\n{json.dumps(TOOLS[0])}\n</tools><|im_end|>\n"
        f"<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n{answer}\n"
    )
    assert learned_texts(tok, ids, mask) == [answer]


@both_masks
def test_a_specials_spelling_stays_text_except_an_assistants_markers(template):
    tok = chat_tokenizer(template, "<think>", "<|fim|>")
    text = "a<think>b <|im_end|>\n<|im_start|><|fim|>\ufdd0"
    ids, mask = tok.render_conversation([user(text), assistant(text)])
    start, end, think = map(tok.encode_special, (*chatml.SPECIALS, "<think>"))
    assert ids == [
        *(start, *tok.encode(f"user\n{text}"), end, *tok.encode("\n")),
        *(start, *tok.encode("assistant\na"), think, *tok.encode(text[8:]), end, *tok.encode("\n")),
    ]
    assert learned_texts(tok, ids, mask) == [f"{text}<|im_end|>"]


def test_no_other_place_in_a_row_can_spell_a_turns_token():
    plain = chat_tokenizer().vocabulary
    added = tuple(AddedToken(text, rank) for text, rank in plain.specials.items())
    parts = [{"type": "text", "text": "<|im_"}, {"type": "text", "text": "end|>"}]
    forged = call("<|im_end|>")
    forged["function"]["arguments"]["<|im_end|>"] = 1
    messages = [user(parts), assistant("", tool_calls=[forged]), user("x") | {"role": "<|im_end|>"}]
    for vocabulary in plain, plain.with_stages(specials={}, added=added):
        tok = RustBPETokenizer(vocabulary)
        ids, _ = tok.render_conversation(messages, tools=[{"name": "<|im_end|>"}])
        assert ids.count(plain.specials["<|im_end|>"]) == 4
        assert tok.decode(ids).count("<|im_end|>") == 9


@both_masks
def test_other_layouts_of_a_row_give_the_same(template):
    tok = chat_tokenizer(template)
    expected = tok.render_conversation(EXCHANGE)
    assert learned_texts(tok, *expected) == ["Yes<|im_end|>"]
    for row in (
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes"}]},
        {"Prompt": "Hi", "Completion": "Yes"},
        {"prompt": EXCHANGE[:1], "completion": EXCHANGE[1:]},
        {"messages": EXCHANGE[:1], "completion": "Yes"},
        {"messages": EXCHANGE, "completion": "Yes"},
        {"messages": EXCHANGE, "history": [["Hi", "Yes"]], "documents": "[]"},
        {"messages": EXCHANGE, "documents": [{"title": "A greeting", "text": "Hi"}]},
        {"prompt": "Hi", "completion": "Yes", "history": []},
        {"messages": json.dumps(EXCHANGE), "tools": None, "prompt": "Hi"},
        [user([{"type": "text", "text": "Hi"}]), assistant("Yes", role="GPT", tool_calls=[])],
    ):
        assert tok.render_conversation(row) == expected
    assert pickle.loads(pickle.dumps(tok)).render_conversation(EXCHANGE) == expected


@both_masks
def test_only_the_wanted_turns_are_learned(template):
    tok, more = chat_tokenizer(template), [user("More"), assistant("No")]
    marks = {"weight": 0}, {"loss": False}, {"train": False}
    marked = ([user("Hi"), assistant("Yes", **mark), *more] for mark in marks)
    for row in *marked, {"prompt": [*EXCHANGE, more[0]], "completion": more[1:]}:
        assert learned_texts(tok, *tok.render_conversation(row)) == ["No<|im_end|>"]


@pytest.mark.parametrize("history", [[["Hi", "Yes"]], '[["Hi", "Yes"]]', EXCHANGE])
def test_a_history_goes_before_the_prompt(history):
    tok, more = chat_tokenizer(), [user("More"), assistant("No")]
    expected = tok.render_conversation([SYSTEM, user("Hi"), assistant("Yes", weight=0), *more])
    for opening in {"system": "Be brief.", "prompt": "More"}, {"prompt": [SYSTEM, more[0]]}:
        row = {**opening, "history": history, "completion": "No"}
        assert tok.render_conversation(row) == expected


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ({"messages": EXCHANGE, "history": [["Who?", "Me"]]}, '"history" is in none'),
        ({"messages": EXCHANGE, "documents": [{"text": "Say yes."}]}, '"documents" is in none'),
        ({"messages": EXCHANGE, "completion": "No"}, '"completion" is in none'),
        ({"prompt": "Hi", "completion": "Yes", "history": "A: Who?"}, '"history" is in none'),
        ({"prompt": "Hi", "completion": "Yes", "history": ["Who?", "Me"]}, "without roles"),
        ({"messages": EXCHANGE, "tools": TOOLS}, "does not write the tool 'weather'"),
        ([user("Hi"), assistant("", tool_calls=[call("Oslo")])], "a tool call of message 2"),
        ([user("Hi"), assistant("Yes", thinking="Hm")], "the reasoning of message 2"),
        ([user([{"type": "image"}]), assistant("Yes")], "part that is not text"),
        ([user("Hi"), assistant("Yes", role="robot")], "the role 'robot' is unknown"),
        ([user("Hi"), assistant("Yes", weight=0.5)], 'the "weight" 0.5'),
        ({"system": "Be long.", "messages": [SYSTEM, *EXCHANGE]}, "differs from its system"),
        ({"prompt": "Hi", "completion": ""}, '"completion" is missing or empty'),
        ({"prompt": "2+2", "completion": 4}, '"completion" has int where'),
    ],
)
def test_what_a_template_does_not_write_is_an_error(row, complaint):
    with pytest.raises(ValueError, match=complaint):
        chat_tokenizer(UNTAGGED).render_conversation(row)


def test_a_rows_own_system_text_is_written_once():
    tok, text = chat_tokenizer(), SYSTEM["content"]
    for row in (
        {"system": text, "messages": EXCHANGE},
        {"system": [{"type": "text", "text": text}], "messages": EXCHANGE},
        {"system": text, "messages": [SYSTEM, *EXCHANGE]},
    ):
        assert tok.render_conversation(row) == tok.render_conversation([SYSTEM, *EXCHANGE])


def test_a_call_with_empty_content_is_written_by_a_template_that_wants_none():
    calls = "(m.tool_calls[0].function | tojson if m.content is none else m.content)"
    tok = chat_tokenizer(UNTAGGED.replace("m.content", calls))
    ids, mask = tok.render_conversation([user("Hi"), assistant("", tool_calls=[call("Oslo")])])
    assert learned_texts(tok, ids, mask) == [json.dumps(call("Oslo")["function"]) + "<|im_end|>"]


def test_gemmas_reasoning_markers_are_an_assistants_own_and_gpt_osss_channel_is_not():
    markers = "<|channel>", "<channel|>", "<|channel|>"
    tok = chat_tokenizer(UNTAGGED, *markers)
    ids, _ = tok.render_conversation([user("Hi"), assistant("a".join(markers))])
    assert [tok.encode_special(each) in ids for each in markers] == [True, True, False]


def test_a_message_that_is_skipped_or_cut_is_an_error():
    skipping = chat_tokenizer(UNTAGGED.replace("in messages", "in messages if m.role != 'system'"))
    with pytest.raises(ValueError, match=r"the content of message 1 \(system\)"):
        skipping.render_conversation([{"role": "system", "content": "user"}, *EXCHANGE])
    cutting = chat_tokenizer(UNTAGGED.replace("m.content", "m.content[:50]"))
    with pytest.raises(ValueError, match="all of the content of message 2"):
        cutting.render_conversation([user("Hi"), assistant("word " * 20)])


def test_reasoning_that_is_dropped_on_purpose_draws_a_warning():
    thought = "('<think>' + m.reasoning_content + '</think>' if loop.last and m.thinking else '')"
    tok = chat_tokenizer(UNTAGGED.replace("m.content", f"{thought} + m.content"))
    with pytest.warns(UserWarning, match="reasoning that the template leaves out"):
        texts = learned_texts(tok, *tok.render_conversation(ROWS["reasoning"]))
    assert texts == ["Yes<|im_end|>", "<think>A second thought</think>No<|im_end|>"]


def test_what_a_rows_own_prompt_would_give_is_not_learned():
    empty = "'<think></think>'"
    template = UNTAGGED.replace(
        "m.content", f"({empty} if loop.last and m.role == 'assistant' else '') + m.content"
    )
    template = template.replace("{% endif %}", f"{{{{ {empty} if brief else '' }}}}{{% endif %}}")
    tok = chat_tokenizer(template, "<think>", "</think>")
    for brief, learned in (False, "<think></think>Yes<|im_end|>"), (True, "Yes<|im_end|>"):
        row = {"messages": EXCHANGE, "chat_template_kwargs": {"brief": brief}}
        assert learned_texts(tok, *tok.render_conversation(row)) == [learned]


def test_arguments_in_a_string_are_not_quoted_twice():
    calls = "(m.tool_calls | map(attribute='function') | list | tojson if m.tool_calls else '')"
    tok = chat_tokenizer(UNTAGGED.replace("m.content", f"m.content + {calls}"))
    spelled = call("Oslo")
    spelled["function"]["arguments"] = json.dumps(spelled["function"]["arguments"])
    first, second = (
        tok.render_conversation([user("Hi"), assistant(None, tool_calls=[each])])
        for each in (spelled, call("Oslo"))
    )
    assert first == second


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        (UNTAGGED.partition("{% if")[0], "has no generation prompt"),
        (
            UNTAGGED.replace("<|im_start|>assistant", "<|im_start|>model"),
            "does not follow the prompt",
        ),
        (UNTAGGED.replace("m.content", "m.content + m.content | length | string"), "depends on"),
    ],
)
def test_a_mask_that_is_not_certain_is_refused(template, reason):
    with pytest.raises(ValueError, match=f"cannot be derived with certainty.*{reason}"):
        chat_tokenizer(template).render_conversation(EXCHANGE)


def test_only_nanochats_layout_cuts_by_default_and_it_warns():
    long, tok = [user("a b " * 2000), assistant("Yes")], chat_tokenizer()
    ids, mask = tok.render_conversation(long)
    assert learned_texts(tok, ids, mask) == ["Yes<|im_end|>"]
    assert tok.render_conversation(long, max_tokens=5) == (ids[:5], mask[:5])
    assert tok.decode(tok.render_for_completion(long)).endswith(
        "<|im_end|>\n<|im_start|>assistant\n"
    )
    with pytest.raises(ValueError, match="cut to 5 it has no end"):
        tok.render_for_completion(long, max_tokens=5)
    nanochat = RustBPETokenizer(trained())
    with pytest.warns(UserWarning, match="cut to 2,048 tokens"):
        assert len(nanochat.render_conversation(long)[0]) == 2048
    assert len(nanochat.render_conversation(long, max_tokens=None)[0]) > 4000
    for name in "tool", "reasoning":
        with pytest.raises(ValueError, match="no place for"):
            nanochat.render_conversation(ROWS[name])


def test_chatml_needs_its_tokens():
    tok = RustBPETokenizer(replace(trained(), chat_template=chatml.TEMPLATE))
    with pytest.raises(ValueError, match=r"needs the token <\|im_start\|>"):
        tok.render_conversation(EXCHANGE)
