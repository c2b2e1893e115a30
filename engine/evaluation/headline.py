"""Sums up an evaluation for one tokenizer in a few sentences, its headline.

A row is one of the evaluated texts. A tokenizer has seen a text if it was trained on it. An
extension is a tokenizer that was made by adding tokens to another, its base.
"""

from collections.abc import Mapping, Sequence

from toktui.engine.base.units import format_percent, listed
from toktui.engine.evaluation import bootstrap
from toktui.engine.evaluation.results import Base, EvaluatedTokenizer, EvaluationResults, Row

_PROPER_NAMES = {"gpt2": "GPT-2", "gpt4": "GPT-4"}
_ENGLISH_SAMPLES = ("news", "science")
_FEWEST_TO_HOLD_OUT = 20
"""With fewer documents than this, a usual --holdout may well hold out none."""


def headline(results: EvaluationResults, name: str) -> list[str]:
    """The sentences for the tokenizer `name`, most telling first. They do not repeat its name.

    Each sentence adds up the tokens of a group of rows, and leaves out rows that were seen in
    training.
    """
    given = [row for row in results.rows if row.kind in ("data", "file")]
    groups = {
        "your held-out text": [row for row in results.rows if row.kind == "held-out"],
        "": given,
        "the five built-in samples": [row for row in results.rows if row.kind == "sample"],
    }
    base = results.bases.get(name)
    baselines = {
        column.name: _PROPER_NAMES.get(column.name, results.labels[column.name])
        for column in results.baselines
        if not (base and base.name == column.name)  # the base has sentences of its own
    }
    sentences = [_on_rows(rows, place, name, baselines) for place, rows in groups.items()]
    if not any(sentences[:2]) and results.tokenizers[name].run:
        sentences.append(advice_on_unseen_text(results.tokenizers[name]))
    if base:
        sentences.insert(0, _against_base(results.rows, name, base))
    if results.tokenizers[name].training_text != "known":
        sentences.append("Whether it has seen these texts is not known.")
    return [sentence for sentence in sentences if sentence]


def advice_on_unseen_text(run: EvaluatedTokenizer) -> str:
    """Advise how to get unseen text to evaluate on. --holdout is advised only if it can work."""
    if run.documents is None or run.documents >= _FEWEST_TO_HOLD_OUT:
        return "There is no unseen text of yours here: train with --holdout, or add some."
    if not run.documents:
        return "There is no unseen text of yours here: give some with --data."
    if run.documents == 1:
        return (
            "Your text is one document, so none can be held out: "
            "divide it with --text-separator, or add other text."
        )
    return (
        f"Your text is {run.documents} documents, too few to hold any out: "
        "give other text with --data."
    )


def own_tokens(results: EvaluationResults, name: str) -> int:
    """Count one tokenizer's tokens on unseen text, so that tokenizers can be sorted by it.

    The text is the held-out rows, or else the user's files, or else the built-in samples.
    """
    usable = [row for row in results.rows if not row.seen_by and all(row.tokens.values())]
    for kinds in (("held-out",), ("data", "file"), ("sample",)):
        if rows := [row for row in usable if row.kind in kinds]:
            return _total(rows, name)
    return 0


def _on_rows(rows: Sequence[Row], place: str, name: str, baselines: Mapping[str, str]) -> str:
    """A sentence on how the tokenizer `name` does on these rows, or "" if none is usable.

    The sentence calls the rows `place`. It lists their names instead if `place` is empty, or if
    only some of the built-in samples are usable.
    """
    names = [name, *baselines]
    usable = [row for row in rows if not row.seen_by and all(row.tokens[each] for each in names)]
    if not usable:
        return ""
    if not place or (len(usable) < len(rows) and usable[0].kind == "sample"):
        place = listed([row.name for row in usable], most=3)
    if not baselines:
        rate = sum(row.bytes for row in usable) / _total(usable, name)
        return f"{rate:.2f} bytes per token on {place}."
    changes = [
        _change(_saving(usable, name, baseline), label, with_noun=at == 0)
        for at, (baseline, label) in enumerate(baselines.items())
    ]
    is_lossy = any(name in row.lossy for row in usable)
    caveat = ", but they decode to another text" if is_lossy else ""
    sentence = f"{listed(changes, most=len(changes))} on {place}{caveat}."
    return sentence[0].upper() + sentence[1:]


def _saving(rows: Sequence[Row], name: str, baseline: str) -> float:
    """The percent of tokens saved on all the rows together, or 0 if chance could explain it."""

    def draws(tokenizer: str) -> list[int]:
        each = (row.resampled[tokenizer] for row in rows if row.resampled)
        fixed = _total([row for row in rows if not row.resampled], tokenizer)
        return [fixed + sum(draw) for draw in zip(*each, strict=True)]

    saving = bootstrap.saving(_total(rows, name), _total(rows, baseline))
    margin = bootstrap.margin(ours, draws(baseline)) if (ours := draws(name)) else 0
    return saving if abs(saving) > margin else 0


def _change(saving: float, other: str, *, with_noun: bool) -> str:
    noun = " tokens" if with_noun else ""
    if not saving:
        return f"about as many{noun} as {other}"
    return f"{_amount(saving)}{noun} than {other}"


def _amount(saving: float) -> str:
    return f"{format_percent(abs(saving))} {'fewer' if saving > 0 else 'more'}"


def _against_base(rows: Sequence[Row], name: str, base: Base) -> str:
    """Sentences that compare an extension with its base, on its new text and on the samples."""
    rows = [row for row in rows if row.tokens[name] and base.tokens[row.name]]

    def saving(chosen: Sequence[Row]) -> float:
        return bootstrap.saving(_total(chosen, name), sum(base.tokens[r.name] or 0 for r in chosen))

    unseen = [row for row in rows if name not in row.seen_by]
    given = [row for row in unseen if row.kind in ("data", "file")]
    own = [row for row in rows if row.name in base.new_rows]
    places = {
        "your held-out text": [row for row in own if row in unseen and row.kind == "held-out"],
        listed([row.name for row in given], most=3): given,
        "the text that it was trained on, which flatters it": own,
    }
    label = f"its base, {_PROPER_NAMES.get(base.name, listed([base.name]))},"
    place, new = next(((place, new) for place, new in places.items() if new), ("", []))
    lead = f"{_change(saving(new), label, with_noun=True)} on {place}." if new else ""
    samples = {
        "English": [row for row in rows if row.kind == "sample" and row.name in _ENGLISH_SAMPLES],
        "code": [row for row in rows if row.kind == "sample" and row.name == "code"],
    }
    korean = [row for row in unseen if row.kind == "sample" and row.name == "korean"]
    if korean and saving(korean):
        samples = {"Korean": korean, **samples}
    changes = [
        f"{kind} takes {_amount(saved)} tokens"
        if (saved := saving(each))
        else f"{kind} is unchanged"
        for kind, each in samples.items()
        if each
    ]
    rest = f"In the samples, {listed(changes)}." if changes else ""
    return f"{lead[:1].upper()}{lead[1:]} {rest}".strip()


def _total(rows: Sequence[Row], name: str) -> int:
    return sum(row.tokens[name] or 0 for row in rows)
