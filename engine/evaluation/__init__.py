"""Comparing tokenizers: by kind of text, by language, and by the state of their vocabularies."""

from toktui.engine.evaluation.job import DEFAULT_BASELINES, EvaluationJob
from toktui.engine.evaluation.results import Column, Evaluation, Health, Row

__all__ = ["DEFAULT_BASELINES", "Column", "Evaluation", "EvaluationJob", "Health", "Row"]
