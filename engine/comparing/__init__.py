"""Ranking tokenizers on one shared text, and saying why the best is best."""

from toktui.engine.comparing.leaderboard import Leaderboard
from toktui.engine.comparing.ranking import compare
from toktui.engine.comparing.request import CompareRequest
from toktui.engine.comparing.results import Entry

__all__ = ["CompareRequest", "Entry", "Leaderboard", "compare"]
