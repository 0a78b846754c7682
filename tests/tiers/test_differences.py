import pytest

from archflags.errors import ArchflagsError
from archflags.tiers.differences import check_differences
from support.wheels import build_tiers


def test_files_that_differ_are_refused_by_name(tmp_path):
    script = """echo "SIMD = '$TIER'" > config.py; echo same > same.py; touch only-$TIER.txt"""
    with pytest.raises(ArchflagsError) as refusal:
        check_differences(build_tiers(tmp_path, {}, script), (), ())
    assert refusal.value.cause.endswith(
        "config.py (line 1 differs in x86-64-v3), only-x86-64-v3.txt (only in x86-64-v3), "
        "only-x86-64.txt (missing from x86-64-v3)"
    )


@pytest.mark.parametrize(
    ("script", "patterns"),
    [
        ("echo $PWD/tmp/tmp$$/x.c $(date '+%F %T.%N') > paths.py", []),
        ("echo $TIER > libstatic.a", []),
        ("echo $TIER > about.py", ["abo*.py"]),
    ],
)
def test_differences_that_do_not_matter_pass(tmp_path, script, patterns):
    high, low = builds = build_tiers(tmp_path, {}, script)
    assert any(path.read_bytes() != low.files[n].read_bytes() for n, path in high.files.items())
    check_differences(builds, (), patterns)
