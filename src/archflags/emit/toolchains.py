"""Files for sh, Meson, Cargo and Go."""

from __future__ import annotations

from archflags.catalog.microarchs import march_features
from archflags.isa.features import FEATURES, closure
from archflags.launcher.environment import go_level, launcher_settings, shell_word, tool_settings
from archflags.launcher.generator import ALIASES, HARMLESS, generate_launcher, launcher_id
from archflags.launcher.install import SHIMS, support_files
from archflags.launcher.rust import rust_flags, rust_limits
from archflags.launcher.shims import PROGRAM_NAME, VARIABLES
from archflags.plan.flags import portable_flags
from archflags.plan.model import Plan
from archflags.templating import render
from archflags.text import shortened


def heading(plan: Plan) -> dict[str, str]:
    """What the comment at the top of a file says of the plan."""
    return {
        "fleet": shortened(plan.fleet.path.name, 100),
        "baseline": plan.baseline.name,
        "flags": " ".join(portable_flags(plan.baseline)),
    }


def _embedded_launcher(plan: Plan) -> dict[str, str]:
    """A script that unpacks the launcher, its id, and a word that can end its here-documents."""
    launcher = generate_launcher(plan)
    end = "ARCHFLAGS_END"
    # Patterns and host names are users' text.
    while end in launcher:
        end += "_"
    unpack = render(
        "toolchains/unpack.sh.j2", launcher=launcher, end=end, fleet_file=plan.fleet.path.name
    )
    return {"unpack": unpack, "id": launcher_id(launcher), "end": end}


def env(plan: Plan) -> str:
    """A file for sh to source, after which the shell's builds obey the fleet."""
    embedded = _embedded_launcher(plan)
    return render(
        "toolchains/env.sh.j2",
        **heading(plan),
        **embedded,
        shims=f"{SHIMS}env",
        program_name=PROGRAM_NAME,
        compiler_variables=VARIABLES,
        settings=[*launcher_settings(), *tool_settings(plan.baseline, embedded["id"])],
        word=shell_word,
        files=support_files(),
    )


def meson(plan: Plan) -> str:
    """A Meson native file whose compilers run through the launcher."""
    flags = [*rust_flags(plan.baseline), *rust_limits(plan)]
    embedded = _embedded_launcher(plan)
    return render("toolchains/meson.ini.j2", **heading(plan), **embedded, rust_flags=flags)


def cargo(plan: Plan) -> str:
    flags, limits = rust_flags(plan.baseline), rust_limits(plan)
    return render("toolchains/cargo.toml.j2", **heading(plan), rust_flags=flags, limits=limits)


def go(plan: Plan) -> str:
    """A file for sh to source, which also has cgo refuse the flags that some host cannot run."""
    cpus = [name for name, needs in march_features().items() if needs - HARMLESS - plan.common]
    aliases = [flag[2:] for flag, needs in ALIASES.items() if closure(needs) - plan.common]
    switches = [name for name in FEATURES if name not in plan.common] + aliases
    refused = f"^-m(arch=({'|'.join(['native', *cpus])})|{'|'.join(switches)})$"
    level = go_level(plan.baseline)
    return render("toolchains/go.sh.j2", **heading(plan), go_level=level, refused=refused)
