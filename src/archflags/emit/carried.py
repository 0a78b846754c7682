"""The launcher inside a generated sh or Meson file, which unpacks it where it is used."""

from __future__ import annotations

from archflags.emit.launcher import generate_launcher, launcher_id
from archflags.emit.render import render
from archflags.plan.model import Plan


def carried_launcher(plan: Plan) -> dict[str, str]:
    """Template values: the script that unpacks it, its id, and a word that ends here-documents."""
    launcher = generate_launcher(plan)
    end = "ARCHFLAGS_END"
    # Patterns and host names are users' text.
    while end in launcher:
        end += "_"
    unpack = render(
        "toolchains/unpack.sh.j2", launcher=launcher, end=end, fleet_file=plan.fleet.path.name
    )
    return {"unpack": unpack, "id": launcher_id(launcher), "end": end}
