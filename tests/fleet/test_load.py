import json
import os

import jsonschema
import pytest
import yaml

from archflags.catalog.compilers import FAMILIES
from archflags.errors import ArchflagsError
from archflags.fleet import entry, load
from archflags.fleet.inventory.entries import INVENTORY_KEYS
from archflags.fleet.load import load_fleet
from support import EXAMPLES, ROOT, fleet_file, write

CORE2 = "flags : fpu tsc cx8 cmov mmx fxsr sse sse2 lm pni ssse3 cx16 lahf_lm\n"

FULL = """\
hosts:
  - name: no
    cpu: icelake-server
    without: [avx512f]
    count: 3
    os: ubuntu-22.04
  - name: vm
    cpu: haswell
    guest: kvm64,+ssse3
  - instance: aws/c5
  - flags: fpu sse2 pni ssse3 cx16 lahf_lm
  - skylake
compilers:
  gcc: 12.10
baseline: exact
require: [sse3]
build:
  keep: ["*_avx2.c"]
  drop: ["vendor/*"]
dispatch:
  tiers: [x86-64-v3]
"""


def hosts_of(folder, text):
    return load_fleet(fleet_file(folder, text)).hosts


def test_every_key(tmp_path):
    fleet = load_fleet(fleet_file(tmp_path, FULL))
    assert [(host.name, host.level, host.count) for host in fleet.hosts] == [
        ("no", "x86-64-v3", 3),
        ("vm", "x86-64", 1),
        ("aws/c5", "x86-64-v4", 1),
        ("host-4", "x86-64", 1),
        ("skylake", "x86-64-v3", 1),
    ]
    assert "avx512vnni" not in fleet.hosts[0].usual
    assert fleet.compilers == {"gcc": "==12.10.*"}
    assert (fleet.exact, fleet.keep, fleet.drop) == (True, ("*_avx2.c",), ("vendor/*",))


@pytest.mark.parametrize(
    "saved",
    [
        FULL.replace("\n", "\r\n").encode(),
        FULL.encode("utf-8-sig"),
        FULL.encode("utf-16"),
        FULL.replace("\n", "  \n").encode(),
        FULL.replace("cpu:", "CPU:").replace("exact", "Exact").replace("gcc", "GCC").encode(),
        FULL.replace("[avx512f]", "AVX512F").encode(),
        f"me@box:~/src$ cat fleet.yaml\n{FULL}".encode(),
        f"---\n{FULL}---\n".encode(),
    ],
    ids=["crlf", "bom", "utf-16", "spaces", "case", "no-list", "prompt", "markers"],
)
def test_files_as_people_save_them(tmp_path, saved):
    path = fleet_file(tmp_path, FULL)
    clean = load_fleet(path)
    path.write_bytes(saved)
    assert load_fleet(path)._replace(lines={}) == clean._replace(lines={})


def test_evidence_ranks(tmp_path):
    write(tmp_path, {"old.txt": CORE2})
    captured, limited, through = hosts_of(
        tmp_path,
        """hosts:
        - {cpu: znver4, guest: Haswell, capture: old.txt}
        - {cpu: nehalem, guest: Haswell}
        - {cpu: znver4, guest: "host,-avx512f"}
        """,
    )
    assert (captured.level, limited.level, through.level) == ("x86-64", "x86-64-v2", "x86-64-v3")


def test_captures_are_relative_to_the_fleet_and_named_after_files(tmp_path):
    folder = write(tmp_path / "a [b]", {"captures/n1.txt": CORE2, "captures/n2.txt": CORE2})
    assert [host.name for host in hosts_of(folder, "hosts: [capture: captures/*.txt]")] == [
        "n1",
        "n2",
    ]


@pytest.mark.parametrize("pattern", ["caps/*/*.txt", "caps/**/*.txt", "caps/*/cpu.txt"])
def test_a_folder_that_cannot_be_read_hides_no_hosts(tmp_path, monkeypatch, pattern):
    write(tmp_path, {"caps/a/cpu.txt": CORE2, "caps/b/cpu.txt": CORE2})
    assert len(hosts_of(tmp_path, f"hosts:\n- capture: {pattern}")) == 2
    with monkeypatch.context() as patch:
        # No mode keeps root out.
        patch.setattr(os, "access", lambda path, _: path.name != "b")
        with pytest.raises(ArchflagsError, match="cannot look into caps/b"):
            hosts_of(tmp_path, f"hosts:\n- capture: {pattern}")
    (tmp_path / "caps/unmounted").symlink_to("nowhere")
    with pytest.raises(ArchflagsError, match="cannot look into caps/unmounted"):
        hosts_of(tmp_path, "hosts:\n- capture: caps/*/*.txt")


def test_hosts_of_other_architectures_are_set_aside(tmp_path):
    write(tmp_path, {"pi.txt": "Architecture: aarch64\n"})
    text = """hosts:
    - {name: web, instance: aws/c7g.large, count: 9}
    - POWER9
    - capture: pi.txt
    - flags: fp asimd aes
    - {cpu: Apple M2, guest: rosetta2}
    """
    fleet = load_fleet(fleet_file(tmp_path, text))
    assert [host.level for host in fleet.hosts] == ["x86-64-v2"]
    assert fleet.captures == (tmp_path / "pi.txt",)
    assert fleet.set_aside_sentence() == (
        "Set aside 12 machines of another architecture (aarch64, ppc64le): "
        "web, POWER9, pi and 1 more."
    )


def test_anchors_and_merges(tmp_path):
    hosts = hosts_of(tmp_path, "hosts:\n- &a {cpu: haswell, count: 2}\n- {<<: *a, count: 5}\n")
    assert [(host.level, host.count) for host in hosts] == [("x86-64-v3", 2), ("x86-64-v3", 5)]


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 30)
)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("", 1, "no hosts"),
        ("# mine\nhosts: []", 2, "no hosts"),
        ("- skylake", 1, "key: value"),
        ("host:\n- skylake", 1, "Did you mean hosts"),
        ("hosts:\n- cpu: skylake\n  gest: kvm64", 3, "Did you mean guest"),
        ("hosts:\n- cpu: skylake\n  CPU: core2", 3, "repeated from line 2"),
        ("hosts:\n- skylake\n- skylak", 3, "skylake"),
        ("hosts:\n- skylake\n-\n- core2", 3, "nothing says"),
        ("hosts:\n- name: a\n- cpu: core2", 2, "nothing says"),
        ("hosts:\n- cpu: skylake\n  guest:", 3, "no value"),
        ("hosts:\n- {guest: kvm64,-sse3}", 2, "Quote"),
        ("hosts:\n- cpu: skylake\n  without:\n  - avx2\n  - avx3", 5, "unknown feature"),
        ("hosts:\n- flags: [sse2, avx512]", 2, "Did you mean .*avx512f"),
        ("hosts:\n- cpu: skylake\n  without: sse2", 3, "every x86-64"),
        ("hosts:\n- cpu: skylake\n  count: 0", 3, "not a count"),
        ("hosts:\n- capture: none/*.txt", 2, "no file matches"),
        ("hosts:\n- guest: kvm64\n  os: rhel-9", 3, "needs x86-64-v2"),
        ("hosts:\n- Ryzen 7 5700G with Radeon Graphics\n  - core2duo", 2, "indented too far"),
        ("hosts:\n- flags: sse2 pni\n    - core2duo", 2, "indented too far"),
        ("hosts:\n- aws/c7g\n- Apple M2", 1, "no x86-64 host"),
        ("hosts:\n- {cpu: haswell, instance: aws/c7g}", 2, "but haswell is x86-64"),
        ("hosts:\n\t- skylake", 2, "tabs"),
        ("```yaml\nhosts: [skylake]\n```", 1, "Markdown"),
        ("hosts: [core2]\nbaseline:\xa0exact\nrequire: [sse3]", 3, "no-break"),
        ("hosts: [skylake]\ncompilers:\n  gcc: >=9", 3, "Quote"),
        ("hosts: [skylake]\ncompilers:\n  gcc: new", 3, "not a range"),
        ("hosts: [skylake]\ncompilers:\n  gc: 9", 3, "Did you mean gcc"),
        ("hosts: [skylake]\nbuild:\n  keep: [*_avx2.c]", 3, "Quote"),
        ("hosts: [skylake]\nbaseline: exakt", 2, "Did you mean exact"),
        ("hosts: [skylake]\ndispatch:\n  tiers: [avx2]", 3, "is not a level"),
        ("hosts: [skylake]\n---\nhosts: [core2]", 3, "second YAML document"),
        ("hosts: [skylake]\n\0", 2, "not text"),
        pytest.param("hosts: " + "[" * 30 + "]" * 30, 1, "nests deeper", id="deep"),
        pytest.param(ALIAS_BOMB, 15, "aliases", id="bomb"),
    ],
)
def test_errors_name_the_file_line_and_cause(tmp_path, text, line, message):
    with pytest.raises(ArchflagsError, match=message) as caught:
        hosts_of(tmp_path, text)
    assert str(caught.value).startswith(f"{tmp_path / 'fleet.yaml'}:{line}: ")
    assert caught.value.hint


def test_an_endless_file_is_refused(tmp_path):
    (tmp_path / "fleet.yaml").symlink_to("/dev/zero")
    with pytest.raises(ArchflagsError, match="over the limit"):
        load_fleet(tmp_path / "fleet.yaml")


SCHEMA = json.loads((ROOT / "docs/fleet.schema.json").read_text())


def test_the_schema_has_the_loaders_keys():
    top = SCHEMA["properties"]
    host = SCHEMA["definitions"]["host"]
    assert set(top) == set(load.FLEET_KEYS)
    assert set(top["build"]["properties"]) == set(load.BUILD_KEYS)
    assert set(top["dispatch"]["properties"]) == set(load.DISPATCH_KEYS)
    assert set(top["compilers"]["properties"]) == set(FAMILIES)
    assert set(top["baseline"]["enum"]) == set(load.BASELINES)
    assert set(host["properties"]) == set(entry.HOST_KEYS)
    assert set(SCHEMA["definitions"]["inventory"]["properties"]) == set(INVENTORY_KEYS)
    assert {choice["required"][0] for choice in host["anyOf"]} == set(entry.EVIDENCE_KEYS)


def test_the_schema_takes_good_fleets_and_refuses_bad_ones():
    validator = jsonschema.Draft7Validator(SCHEMA)
    for text in [FULL, *(path.read_text() for path in EXAMPLES.glob("*/fleet.yaml"))]:
        validator.validate(yaml.safe_load(text))
    for text in ["hosts: []", "hosts: [name: a]", "hosts: [{cpu: core2, count: 0}]", "host: [a]"]:
        assert not validator.is_valid(yaml.safe_load(text))
