"""The rules that can give a finding about an instruction."""

from __future__ import annotations

from typing import NamedTuple

from archflags.audit.model import FAILS, LIKELY_FAILS, UNKNOWN


class Rule(NamedTuple):
    #: As `Evidence.rule` has it.
    name: str
    verdict: str
    reason: str


AT_START = Rule("at-start", FAILS, "every start runs it")
UNCHECKED = Rule("unchecked", LIKELY_FAILS, "nothing in the file checks the CPU")
WRONG_CHECK = Rule("wrong-check", LIKELY_FAILS, "the file checks the CPU only for other features")
PASSED_CHECK = Rule("passed-check", LIKELY_FAILS, "the check before it asks for less than that")
THROUGHOUT = Rule("throughout", LIKELY_FAILS, "such code runs all through the file")
UNGUARDED = Rule("unguarded", LIKELY_FAILS, "no check of the CPU guards it")
NO_FALLBACK = Rule("no-fallback", LIKELY_FAILS, "its dispatch has no fallback")
MAYBE_DATA = Rule("maybe-data", UNKNOWN, "it lies outside any known function, and may be data")
CALLER_CHECKS = Rule("caller-checks", UNKNOWN, "its callers must check the CPU first")
UNCLEAR_GUARD = Rule(
    "unclear-guard", UNKNOWN, "it is only called under a condition that we cannot follow"
)
OTHER_FLAG = Rule("other-flag", UNKNOWN, "no check of the CPU was seen to set the flag before it")
MISNAMED = Rule("misnamed", UNKNOWN, "its name suggests that a check for less than that picks it")
ONLY_HINTED = Rule("only-hinted", UNKNOWN, "only the name of an import suggests a check of the CPU")
ASKED_FIRST = Rule("asked-first", UNKNOWN, "its loader is meant to ask it first whether it can run")
