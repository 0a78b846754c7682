"""What a model string promises, by the vendors' naming rules."""

from __future__ import annotations

from functools import cache

from archflags.catalog.cpu import Cpu
from archflags.catalog.microarchs import changed, microarch, shared_by
from archflags.catalog.model_rules import (
    VENDORS,
    Rule,
    rules_for_line,
    rules_for_part,
    split_number,
    vocabulary,
)
from archflags.catalog.spelling import clock_of, words_of

#: CPUID has room for 48 characters. This leaves plenty for what tools and people add.
LONGEST_NAME = 200

#: Kernels, firmware and hypervisors often hide these, and no compiler emits them unasked, so a
#: model only usually has them.
OFTEN_HIDDEN = frozenset(
    {"enqcmd", "hreset", "mwaitx", "pconfig", "pku", "prefetchwt1"}
    | {"ptwrite", "rdpid", "uintr", "wbnoinvd", "xsaves"}
)


def find_model(text: str) -> Cpu | None:
    """What every part that is sold under this name has."""
    rules = _rules_for(text) if len(text) <= LONGEST_NAME else []
    if len({rule.vendor for rule in rules}) != 1:
        return None
    return _promise(tuple(rule.cpu for rule in rules))


def _rules_for(text: str) -> list[Rule]:
    line, number = split_number(words_of(text))
    if not number:
        whole_line = rules_for_line(line)
        return whole_line and (rules_for_part(line, clock_of(text)) or whole_line)
    rules = rules_for_part(line, number)
    if number.isdigit() and line.issubset(VENDORS):
        # Digits alone could belong to any line, so they count only for parts that have none.
        return [rule for rule in rules if rule.words == line or line & rule.names]
    return rules


@cache
def _promise(descriptions: tuple[str, ...]) -> Cpu:
    parts = [changed(microarch(name), changes) for name, *changes in map(str.split, descriptions)]
    cpu = shared_by(parts)
    return cpu._replace(features=cpu.features - OFTEN_HIDDEN)


def models_near(text: str) -> list[str]:
    """Known names that the text may have meant: respelt, given a line, or without its number."""
    from difflib import get_close_matches

    known = vocabulary(frozenset())
    words = [(get_close_matches(word, known, 1, 0.75) or [word])[0] for word in words_of(text)]
    line, number = split_number(words)
    with_line = [f"{name} {number}" for rule in rules_for_part(line, number) for name in rule.names]
    without_number = " ".join(word for word in words if word in line)
    for guesses in ([" ".join(words)], sorted(with_line), [without_number]):
        if near := list(filter(find_model, guesses)):
            return near
    return []
