import json

from support import archflags


def test_json_has_one_entry_a_name_in_order():
    names = ["Xeon Gold 5320", "Xenon", "kvm64,+ssse3", "aws/c5.large", "aws/c7g.large"]
    result = archflags("lookup", *names, "--format", "json", check=False)
    entries = json.loads(result.stdout)
    assert result.returncode == 1
    assert [entry["query"] for entry in entries] == names
    levels = [entry.get("level") for entry in entries]
    assert levels == ["x86-64-v4", None, "x86-64", "x86-64-v4", None]
    assert "avx512vnni" in entries[0]["features"]
    assert "pku" in entries[0]["usually"]
    assert "xeon" in entries[1]["error"]
    assert "Arm" in entries[4]["error"]


def test_text_gives_the_level_and_what_the_next_one_needs():
    lines = archflags("lookup", "Core i3-3220").stdout.splitlines()
    assert lines[0] == "Core i3-3220: x86-64-v2 (ivybridge)"
    assert lines[-1].split() == [
        "x86-64-v3",
        "needs",
        "avx2",
        "bmi",
        "bmi2",
        "fma",
        "lzcnt",
        "movbe",
    ]


def test_an_unknown_name_goes_to_stderr_and_the_others_are_answered():
    result = archflags("lookup", "Xenon", "znver3", check=False)
    assert result.returncode == 1
    assert result.stdout.startswith("znver3: x86-64-v3")
    assert "unknown CPU 'Xenon'" in result.stderr


def test_names_from_standard_input():
    text = "\N{ZERO WIDTH NO-BREAK SPACE}haswell\r\n\r\n  EPYC 9654\n"
    result = archflags("lookup", "core2", "-", "--format", "json", input=text)
    queries = [entry["query"] for entry in json.loads(result.stdout)]
    assert queries == ["core2", "haswell", "EPYC 9654"]


def test_endless_input_is_refused():
    with open("/dev/zero") as zeros:
        result = archflags("lookup", "-", stdin=zeros, check=False)
    assert result.returncode == 2
    assert "over the limit of 8 MiB" in result.stderr
