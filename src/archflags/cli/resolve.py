"""archflags resolve"""

from __future__ import annotations

from archflags.cli.common import FleetArgument, Format, FormatOption, paint, print_json


def command(fleet: FleetArgument, output_format: FormatOption = Format.text) -> None:
    """Find the level that every host can run, and what compilers need for it.

    \b
    Example:
      archflags resolve fleet.yaml
    """
    from archflags.plan.resolve import load_plan

    plan = load_plan(fleet)
    if output_format is Format.json:
        from archflags.plan.document import plan_document

        print_json(plan_document(plan))
    else:
        from archflags.plan.report import plan_report

        print(plan_report(plan, paint))
