"""The verdicts of `archflags audit` against what qemu shows."""

import sys
from collections import Counter
from functools import partial

from archflags.audit.model import FAILS, LIKELY_FAILS, UNKNOWN
from archflags.audit.run import audit
from archflags.fleet.load import load_fleet
from benchmarks.audit import builds, libraries, projects, wheels
from benchmarks.audit.truth import CPUS, failing_cpus
from benchmarks.common import print_table, workspace

GROUPS = {
    "published": partial(wheels.cases, "published.txt"),
    "wheels": partial(wheels.cases, "wheels.txt"),
    "libraries": libraries.cases,
    "projects": projects.cases,
    "builds": builds.cases,
}
#: Each column is a share of the runs that fail, or of those that work.
_COLUMNS = {
    "Failures caught": ("caught", "failing"),
    "Caught or `unknown`": ("doubted", "failing"),
    "False alarms": ("alarms", "running"),
    "Wrong `fails`": ("wrong", "running"),
    "Sound, but `unknown`": ("unknown", "running"),
}


def fleet_file():
    path = workspace("audit") / "fleet.yaml"
    path.write_text("hosts:\n" + "".join(f"  - {{name: {cpu}, guest: {cpu}}}\n" for cpu in CPUS))
    return path


def score(fleet, case, failing):
    """Counts for one file on each CPU, and a row for each disagreement."""
    found = audit(fleet, [case.path], progress=lambda _: None)
    counts, rows = Counter(files=1), []
    for (host, *_), outcome in zip(found.kinds, found.results[0].outcomes, strict=True):
        fails, flagged = host.name in failing, outcome.verdict in (FAILS, LIKELY_FAILS)
        unknown = outcome.verdict == UNKNOWN
        if fails:
            counts.update(failing=1, caught=flagged, doubted=flagged or unknown)
        else:
            counts.update(
                running=1, alarms=flagged, unknown=unknown, wrong=outcome.verdict == FAILS
            )
        if fails != flagged or unknown:
            reason = outcome.findings[0].statement[:300] if outcome.findings else ""
            truth = "fails" if fails else "runs"
            rows.append((case.name, host.name, truth, outcome.verdict, reason))
    return counts, rows


def _share(part, whole):
    return f"{part:d} of {whole:d}" + (f" ({part / whole:.1%})" if whole else "")


def main(groups=GROUPS):
    fleet = load_fleet(fleet_file())
    rows, disagreements = [], []
    for group in groups:
        total = Counter()
        for case in GROUPS[group]():
            if (failing := failing_cpus(case)) is not None:
                counts, wrong = score(fleet, case, failing)
                total.update(counts)
                disagreements += wrong
        shares = (_share(total[part], total[whole]) for part, whole in _COLUMNS.values())
        rows.append((group, total["files"], *shares))
    title = f"Audit against qemu, for each file on {', '.join(CPUS)}"
    print_table(title, ("Set", "Files", *_COLUMNS), rows)
    print_table("Disagreements", ("File", "CPU", "qemu", "Verdict", "Reason"), disagreements)


if __name__ == "__main__":
    main(sys.argv[1:] or GROUPS)
