"""Comparing tokenizers: by kind of text, by language, and by the state of their vocabularies."""

from toktui.engine.evaluation.evaluating import evaluate
from toktui.engine.evaluation.request import DEFAULT_BASELINES, EvaluateRequest
from toktui.engine.evaluation.results import EvaluatedTokenizer, Health, Row
from toktui.engine.evaluation.tables import Evaluation

__all__ = [
    "DEFAULT_BASELINES",
    "EvaluateRequest",
    "EvaluatedTokenizer",
    "Evaluation",
    "Health",
    "Row",
    "evaluate",
]
