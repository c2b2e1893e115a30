"""Comparing tokenizers: by kind of text, by language, and by the state of their vocabularies."""

from toktui.engine.evaluation.job import DEFAULT_BASELINES, EvaluationJob
from toktui.engine.evaluation.results import Column, Health, Row
from toktui.engine.evaluation.tables import Evaluation

__all__ = ["DEFAULT_BASELINES", "Column", "Evaluation", "EvaluationJob", "Health", "Row"]
