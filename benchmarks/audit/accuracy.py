"""The verdicts of `archflags audit` against what qemu shows."""

from collections import Counter

from archflags.audit.model import FAILS, LIKELY_FAILS, UNKNOWN
from archflags.audit.run import audit
from archflags.fleet.load import load_fleet
from benchmarks.audit import builds, libraries, projects, wheels
from benchmarks.audit.truth import CPUS, failing_cpus
from benchmarks.common import print_table, workspace

GROUPS = {
    "Wheels": wheels,
    "Debian's libraries": libraries,
    "Projects at each level": projects,
    "Own builds": builds,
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
        counts.update(
            failing=fails,
            caught=fails and flagged,
            running=not fails,
            alarms=flagged and not fails,
            wrong=outcome.verdict == FAILS and not fails,
            unknown=outcome.verdict == UNKNOWN,
        )
        if fails != flagged:
            reason = outcome.findings[0].statement[:110] if outcome.findings else ""
            rows.append(
                (case.name, host.name, "fails" if fails else "runs", outcome.verdict, reason)
            )
    return counts, rows


def _row(name, counts):
    def share(part, whole):
        percent = f" ({counts[part] / counts[whole]:.1%})" if counts[whole] else ""
        return f"{counts[part]} of {counts[whole]}{percent}"

    caught, alarms = share("caught", "failing"), share("alarms", "running")
    return name, counts["files"], caught, alarms, counts["wrong"], counts["unknown"]


def main():
    fleet = load_fleet(fleet_file())
    totals, disagreements = {}, []
    for group, module in GROUPS.items():
        for case in module.cases():
            failing = failing_cpus(case, needs_native_run=module not in (builds, projects))
            if failing is None:
                continue
            counts, rows = score(fleet, case, failing)
            part = case.part
            for name in (f"{group}, {part}", f"**All, {part}**"):
                totals.setdefault(name, Counter()).update(counts)
            disagreements += [(*row, part) for row in rows]
    header = ("Set", "Files", "Failures caught", "False alarms", "Wrong `fails`", "`unknown`")
    rows = [_row(name, totals[name]) for name in sorted(totals, key=lambda name: name[0] == "*")]
    print_table(f"Audit against qemu, for each file on {', '.join(CPUS)}", header, rows)
    print_table("Disagreements", ("File", "CPU", "qemu", "Verdict", "Reason", "Set"), disagreements)
