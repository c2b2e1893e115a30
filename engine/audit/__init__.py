"""Auditing a vocabulary: how a corpus really uses each token, and where the junk comes from."""

from toktui.engine.audit.job import AuditJob
from toktui.engine.audit.results import FLAGS, Culprit, Example, Flag, Script, TokenUse
from toktui.engine.audit.tables import Audit

__all__ = ["FLAGS", "Audit", "AuditJob", "Culprit", "Example", "Flag", "Script", "TokenUse"]
