"""A host from a capture that has no list of flags from the system itself.

One rule serves every tool. A complete list decides. Otherwise the model name does, as `cpu:` would,
if no hypervisor shows and any partial list bears the name out.
"""

from __future__ import annotations

from functools import lru_cache

from archflags.catalog.cpu import Cpu
from archflags.catalog.lookup import find_cpu
from archflags.catalog.microarchs import changed, shared_by
from archflags.errors import ArchflagsError
from archflags.fleet.cpu_fields import CpuFields, one_line
from archflags.fleet.flag_lists import FlagList
from archflags.fleet.model import Host
from archflags.fleet.pasted import RUNGS, Paste, model_names, read_paste
from archflags.fleet.probe import CAPTURE_AGAIN
from archflags.isa.features import usable
from archflags.isa.levels import level_of


def host_without_complete_list(
    text: str, fields: CpuFields, lists: list[FlagList], *, is_probe: bool
) -> Host:
    paste = read_paste(text)
    if any(each.lacks_lm for each in lists) and paste.words.isdisjoint({"lm", "em64t", "sse3"}):
        raise ArchflagsError(
            "its flags lack `lm`: the CPU is 32-bit, or the text is cut short",
            "Capture it again with `archflags probe`, or leave a 32-bit host out of the fleet.",
        )
    if not paste.shown and (is_probe or fields.expects_flags):
        raise ArchflagsError("it is cut short before its flags", CAPTURE_AGAIN)
    names = {one_line(name): _reading(name) for name in fields.names}
    if not any(names.values()):
        names = model_names(text) or names
    virtual = (
        fields.hypervisor or paste.hypervisor or any(cpu and cpu.virtual for cpu in names.values())
    )
    described = next(iter(names), "capture")
    if paste.is_complete:
        if len({cpu and cpu.name for cpu in names.values()}) > 1:
            raise ArchflagsError("it names several CPU models", "Keep one file for each host.")
        features = usable(paste.shown)
        return Host("", features, features, described, identity=fields.identity, virtual=virtual)
    lack = "only a partial list of flags" if paste.shown else "no flags"
    cpu = _borne_out(_named(names, lack, virtual), paste, described)
    return Host(
        name="",
        features=cpu.features,
        usual=cpu.usual,
        described=described,
        identity=fields.identity if fields.identity.family else cpu.identity,
        notes=(f"its capture has {lack}, so its model name decides: {described}",),
    )


def _named(names: dict[str, Cpu | None], lack: str, virtual: bool) -> Cpu:
    if not names:
        lack = "no x86-64 CPU flags" if lack == "no flags" else lack
        raise ArchflagsError(f"it holds {lack} and no model name", CAPTURE_AGAIN)
    if virtual:
        raise ArchflagsError(
            f"it has {lack} and shows a hypervisor, which may hide features of the model",
            CAPTURE_AGAIN,
        )
    for name, cpu in names.items():
        if cpu is None:
            raise ArchflagsError(
                f"it has {lack}, and its model name {name!r} is unknown", CAPTURE_AGAIN
            )
    return shared_by([cpu for cpu in names.values() if cpu])


def _borne_out(model: Cpu, paste: Paste, name: str) -> Cpu:
    """The model without what the text denies. A list of vector extensions must reach its level."""
    cpu = changed(model, [f"-{feature}" for feature in paste.absent])
    level = level_of(cpu.features)
    if paste.shown.isdisjoint(RUNGS) or paste.claimed_level == level:
        return changed(cpu, [f"-{rung}" for rung in _skipped_rungs(paste)])
    raise ArchflagsError(
        f"its list of flags is partial, and does not bear out that {name} is {level}",
        f"{CAPTURE_AGAIN} If no hypervisor hides features, name the CPU with `cpu:` instead.",
    )


def _skipped_rungs(paste: Paste) -> list[str]:
    """The vector extensions above the highest one in the list."""
    rungs = list(RUNGS)
    reached = [index for index, rung in enumerate(rungs) if rung in paste.shown]
    return rungs[max(reached) + 1 :] if reached else []


@lru_cache(maxsize=1024)
def _reading(name: tuple[str, ...]) -> Cpu | None:
    """What a model name means. If it was wrapped, a break may or may not stand for a space."""
    cpus = [cpu for gap in ("", " ") if (cpu := find_cpu(gap.join(name)))]
    return shared_by(cpus)._replace(virtual=any(cpu.virtual for cpu in cpus)) if cpus else None
