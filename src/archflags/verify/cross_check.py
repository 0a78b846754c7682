"""A native run cannot hide what this machine has and the host lacks. The audit can look for it."""

from __future__ import annotations

from pathlib import Path

from archflags.errors import ArchflagsError
from archflags.fleet.model import Fleet, Host
from archflags.isa.features import Features


def doubt_about(file: str, host: Host, not_hidden: Features) -> str | None:
    """Why the file may have passed only thanks to these features, if the audit finds a reason."""
    try:
        from archflags.audit.model import FAILS, LIKELY_FAILS
        from archflags.audit.run import audit

        results = audit(Fleet(Path(), (host,)), [Path(file)], progress=lambda _: None).results
    except (ImportError, ArchflagsError):  # No audit extra, or the command deleted the file.
        return None
    doubts = (
        finding.statement
        for result in results
        for finding in result.outcomes[0].findings
        if finding.verdict in (FAILS, LIKELY_FAILS)
        and finding.evidence
        and not_hidden.intersection(finding.evidence.features)
    )
    return next(doubts, None)
