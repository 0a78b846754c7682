"""How each cloud spells an instance type, and the family that a type belongs to."""

from __future__ import annotations

import re

from archflags.catalog.spelling import squash

CLOUDS = ("aws", "gcp", "azure", "alibaba")

# What people call each provider, squashed.
_PROVIDERS = {
    **dict.fromkeys(("aws", "amazon", "ec2", "awsec2", "amazonec2"), "aws"),
    **dict.fromkeys(("gcp", "gce", "google", "googlecloud"), "gcp"),
    **dict.fromkeys(("azure", "microsoftazure"), "azure"),
    **dict.fromkeys(("alibaba", "alibabacloud", "alicloud", "aliyun"), "alibaba"),
}

_LONGEST_TYPE = 64
_SIZE = r"(?:nano|micro|tiny|small|medium|large|\d*xlarge|metal(?:-\d+xl)?)"
_GCP_SHAPE = (
    r"(?:standard|custom|micro|small|medium|highcpu|(?:high|ultra|mega|hyper|edge|max)(?:mem|gpu))"
)

# Group 1 and any later ones spell the family. None of these fits the name of a CPU.
_TYPES = {
    "aws": rf"([a-z][a-z\d-]*)\.{_SIZE}",
    "gcp": rf"([a-z]\d+[a-z]?)-(?:{_GCP_SHAPE}|\d+-\d+t-metal)(?:-[a-z\d]+)*",
    "azure": r"(?:standard|basic)[_ ]([a-z]+)\d+(?:-\d+)?([a-z]*)(?:_\d+)?(\w*?)(?:[_ ]promo)?",
    "alibaba": rf"ecs\.([a-z][a-z\d]*)(?:-[a-z\d-]+|\.c\d+m\d+)?(?:\.{_SIZE})?",
}


def split_provider(text: str) -> tuple[str | None, str]:
    """The provider in `aws/c5`, `aws:c5` or `AWS c5`, and the rest in lower case."""
    name = " ".join(text.lower().split())
    for separator in reversed(list(re.finditer(r" ?[/:] ?| ", name[:30]))):
        if provider := _PROVIDERS.get(squash(name[: separator.start()])):
            return provider, name[separator.end() :]
    return None, name


def family_of_type(provider: str, name: str) -> str | None:
    """The squashed family, where `name` is a type as this provider's API spells it."""
    if provider == "gcp" and re.match(r"custom-\d", name):
        name = f"n1-{name}"
    if len(name) > _LONGEST_TYPE:
        return None
    match = re.fullmatch(_TYPES[provider], name.replace(" v", "_v"))
    return squash("".join(match.groups())) if match else None


def possible_families(provider: str, name: str) -> list[str]:
    """The squashed families that a family's or a type's name, however shortened, may mean."""
    name = re.sub(r"[ -](series|family|instances?)$", "", name)
    omitted = {"azure": "standard_", "alibaba": "ecs."}.get(provider, "")
    types = (family_of_type(provider, name), family_of_type(provider, omitted + name))
    return [squash(name.removeprefix(omitted)), *filter(None, types)]
