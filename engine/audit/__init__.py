"""Auditing a vocabulary: how a corpus really uses each token, and where the junk comes from."""

from toktui.engine.audit.request import AuditRequest
from toktui.engine.audit.results import FLAGS, Culprit, Cure, Example, Flag, Script, TokenUse
from toktui.engine.audit.tables import Audit

__all__ = [
    "FLAGS",
    "Audit",
    "AuditRequest",
    "Culprit",
    "Cure",
    "Example",
    "Flag",
    "Script",
    "TokenUse",
]
