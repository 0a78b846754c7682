"""The vendors' naming rules, in data/models_<vendor>.txt.

A row of one cell starts a product line: its names, a colon, and the other words that may stand
before a part number. Any of these, and the vendor's name, may be left out, unless it ends in `!`.

    xeon: scalable bronze silver gold platinum
    [345689]2##* | cascadelake-sp

Each row below it has patterns for part numbers, then a microarchitecture and changes to it as in
data/microarchs.txt. A pattern is a regular expression for the whole number, except that `#` is a
digit, `*` is a suffix of up to three letters, `+` is a plus sign and `-` is only there for the eye.

Order does not matter. A string gets what all the rules that it fits have in common, so a narrow
rule can take features away from a wide one, and can never add any.
"""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from archflags.files import read_table

VENDORS = ("intel", "amd", "hygon", "zhaoxin", "via")
_TO_REGEX = str.maketrans({"#": r"\d", "*": "[a-z]{0,3}", "+": r"\+", "-": ""})
_FIRST_CHARACTERS = re.compile(r"((\[.*?\]|.)\?)?(\[.*?\]|.)")


class Rule(NamedTuple):
    vendor: str
    #: The names of the product line.
    names: frozenset[str]
    #: All that may stand before the part number.
    words: frozenset[str]
    required: frozenset[str]
    patterns: str
    cpu: str


@cache
def all_rules() -> list[Rule]:
    rules = []
    for vendor in VENDORS:
        for row in read_table(__file__, f"data/models_{vendor}.txt"):
            if len(row) == 1:
                names = frozenset(row[0].partition(":")[0].split())
                words = frozenset(re.findall(r"[\w+]+", f"{vendor} {row[0]}"))
                required = frozenset(re.findall(r"(\w+)!", row[0]))
            else:
                rules.append(Rule(vendor, names, words, required, *row))
    return rules


@cache
def _rules_with(words: frozenset[str]) -> list[Rule]:
    return [rule for rule in all_rules() if words <= rule.words]


@cache
def vocabulary(words: frozenset[str]) -> frozenset[str]:
    """The words that may stand beside these before a part number."""
    return frozenset().union(*{rule.words for rule in _rules_with(words)})


def split_number(words: list[str]) -> tuple[frozenset[str], str]:
    """The leading words that belong to one product line, and the part number that follows."""
    line: frozenset[str] = frozenset()
    for index, word in enumerate(words):
        if word not in vocabulary(line):
            return line, "".join(words[index:])
        line |= {word}
    return line, ""


@cache
def _candidates(line: frozenset[str], first: str) -> list[tuple[re.Pattern[str], Rule]]:
    """Compile only the patterns that can start with this character: compiling is the slow part."""
    starts = {first, "#"} if first.isdigit() else {first}
    return [
        (re.compile(pattern.translate(_TO_REGEX)), rule)
        for rule in _rules_with(line)
        if rule.required <= line
        for pattern in rule.patterns.split()
        if not starts.isdisjoint(next(_FIRST_CHARACTERS.finditer(pattern))[0])
    ]


def rules_for_part(line: frozenset[str], number: str) -> list[Rule]:
    return [rule for pattern, rule in _candidates(line, number[:1]) if pattern.fullmatch(number)]


def rules_for_line(line: frozenset[str]) -> list[Rule]:
    """The rules for every part of a line such as `Xeon Gold`."""
    return [rule for rule in _rules_with(line) if line & rule.names]
