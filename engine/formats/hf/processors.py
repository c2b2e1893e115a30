"""Reads and updates the post-processor and the padding of a `tokenizer.json`.

The post-processor puts tokens such as bos and eos around a text. Both it and the padding store
token ids, which become wrong when the tokenizer is made smaller. Extending a tokenizer may also
choose another bos, eos or pad. So toktui identifies these tokens by their text, and looks up the
current ids when it writes the file.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from toktui.engine.formats.parsing import is_text

Component = dict[str, Any]

_TEMPLATE = "TemplateProcessing"


class Wrapping(NamedTuple):
    """The texts of the tokens that `add_special_tokens=True` puts around one text."""

    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()


def template(bos: str | None, eos: str | None = None) -> Component | None:
    """A post-processor that puts `bos` and `eos` around each text. `with_ids` adds their ids."""

    def around(sequence: str, type_id: int) -> list[Component]:
        parts = (("SpecialToken", bos), ("Sequence", sequence), ("SpecialToken", eos))
        return [{kind: {"id": name, "type_id": type_id}} for kind, name in parts if name]

    if not (bos or eos):
        return None
    return _template(around("A", 0), around("A", 0) + around("B", 1))


def _template(single: list[Component], pair: list[Component], known: Any = None) -> Component:
    """Build a TemplateProcessing, reusing the entries of `known`, an earlier `special_tokens`.

    Such an entry may stand for several tokens.
    """
    names = [part["SpecialToken"]["id"] for part in (*single, *pair) if "SpecialToken" in part]
    table = {n: (known or {}).get(n) or {"id": n, "ids": [0], "tokens": [n]} for n in names}
    return {"type": _TEMPLATE, "single": single, "pair": pair, "special_tokens": table}


def _each(processor: Any, change: Callable[[Component], Component]) -> Any:
    """Apply `change` to a post-processor, or to each of a sequence of them."""
    match processor:
        case {"type": "Sequence", "processors": list(inner)}:
            return {**processor, "processors": [_each(each, change) for each in inner]}
        case dict():
            return change(processor)
    return processor


def by_text(processor: Any, text_of: Callable[[int], str]) -> Any:
    """Convert a template of bare ids, as tokenizers 1.x saves it, to the form that 0.2x reads."""

    def parts(bare: Sequence[Component]) -> Iterator[Component]:
        for part in bare:
            type_id = part.get("type_id", 0)
            if "seq" in part:
                yield {"Sequence": {"id": part["seq"], "type_id": type_id}}
            for rank in part.get("ids", ()):
                yield {"SpecialToken": {"id": text_of(rank), "type_id": type_id}}

    def convert(step: Component) -> Component:
        if step.get("type") != _TEMPLATE or "special_tokens" in step:
            return step
        return _template(list(parts(step["single"])), list(parts(step.get("pair") or ())))

    return _each(processor, convert)


def wrapping(processor: Any) -> Wrapping:
    match processor:
        case {"type": "Sequence", "processors": list(inner)}:
            steps = list(map(wrapping, inner))
            before = tuple(text for step in reversed(steps) for text in step.before)
            return Wrapping(before, tuple(text for step in steps for text in step.after))
        # BertProcessing and RobertaProcessing have this form.
        case {"cls": [str(first), _], "sep": [str(last), _]}:
            return Wrapping((first,), (last,))
        case {"single": list(parts), "special_tokens": dict(table)}:
            leading = len(list(takewhile(lambda part: "SpecialToken" in part, parts)))
            names = [part.get("SpecialToken", {}).get("id") for part in parts]
            texts: list[Any] = [table[name]["tokens"] if name else [] for name in names]
            sides = (texts[:leading], texts[leading:])
            return Wrapping(*(tuple(text for each in side for text in each) for side in sides))
    return Wrapping()


def with_roles(processor: Any, old: Mapping[str, str], new: Mapping[str, str]) -> Any:
    """Replace the `old` bos and eos with the `new` ones in a post-processor.

    `old` and `new` map "bos" and "eos" to a token's text. If `old` has no bos, a single token
    before the text is taken for it, and likewise a single token after the text for eos.
    """
    before, after = wrapping(processor)
    bos = _in_role(before, old.get("bos"))
    eos = _in_role(after, old.get("eos"))
    new_bos, new_eos = bos and new.get("bos", bos), eos and new.get("eos", eos)
    if (new_bos, new_eos) == (bos, eos):
        return processor

    def renamed(parts: Sequence[Component]) -> Iterator[Component]:
        for previous, part in zip(({}, *parts), parts, strict=False):
            token = part.get("SpecialToken", {"id": ""})
            # One token may have both roles. It is then eos where it follows a text.
            if token["id"] == eos and (eos != bos or "Sequence" in previous):
                yield {"SpecialToken": {**token, "id": new_eos}}
            elif token["id"] == bos:
                yield {"SpecialToken": {**token, "id": new_bos}}
            else:
                yield part

    def convert(step: Component) -> Component:
        match step:
            case {"cls": [first, _], "sep": [last, _]}:
                return {**step, "cls": [new_bos or first, 0], "sep": [new_eos or last, 0]}
            case {"single": single, "pair": pair, "special_tokens": table}:
                return _template(list(renamed(single)), list(renamed(pair)), table)
        return step

    return _each(processor, convert)


def _in_role(side: Sequence[str], stated: str | None) -> str | None:
    if stated is None:
        return side[0] if len(side) == 1 else None
    return stated if stated in side else None


def tokens_named_in(component: object) -> Iterator[str]:
    """The text of each token that a post-processor or padding gives the id of."""
    match component:
        case {"tokens": list(texts), "ids": _}:
            yield from filter(is_text, texts)
        case {"pad_token": str(text), "pad_id": _} | [str(text), int()]:
            yield text
        case dict() | list():
            for inner in component.values() if isinstance(component, dict) else component:
                yield from tokens_named_in(inner)


def with_ids(component: Any, ids: Mapping[str, int]) -> Any:
    """A post-processor or padding, with the current id for each token that it names."""
    match component:
        case {"tokens": list(texts), "ids": list(old)} if all(map(is_text, texts)):
            return {**component, "ids": list(map(ids.get, texts, old))}
        case {"pad_token": str(text), "pad_id": old}:
            return {**component, "pad_id": ids.get(text, old)}
        case [str(text), int(old)]:
            return [text, ids.get(text, old)]
        case dict():
            return {key: with_ids(inner, ids) for key, inner in component.items()}
        case list():
            return [with_ids(inner, ids) for inner in component]
    return component
