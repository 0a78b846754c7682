import json

import pytest

from archflags.catalog.guests import (
    apply_modifiers,
    find_guest,
    guest_named,
    guest_names,
    passes_through,
)
from archflags.catalog.lookup import cpu_named
from archflags.errors import ArchflagsError
from archflags.isa.features import find_feature, usable
from archflags.isa.levels import LEVELS, V1, V2, V3, V4, level_of
from support import need, run, shared


def rows(name):
    return [json.loads(line) for line in shared(f"corpus/{name}").read_text().splitlines()]


def test_qemu_models_have_what_was_measured_and_what_kvm_adds():
    for row in rows("qemu-models.jsonl"):
        if row["name"] == "max":
            continue
        has = usable({*row["features"], *filter(None, map(find_feature, row["not_emulated"]))})
        only_emulated = {"3dnow", "3dnowa", "prfchw"} if "phenom" in row["name"] else set()
        assert guest_named(row["name"]).features == has - only_emulated, row["name"]
        assert level_of(guest_named(row["brand"]).features) == level_of(has), row["brand"]


def test_a_model_string_promises_nothing_that_a_guest_which_shows_it_lacks():
    guests = [row for row in rows("cloud.jsonl") + rows("models.jsonl") if find_guest(row["brand"])]
    assert guests
    for row in guests:
        assert cpu_named(row["brand"]).features <= set(row["features"]), row["brand"]


def test_every_flag_of_the_installed_qemu_is_accepted():
    listing = run(need("qemu-x86_64", "qemu-user"), "-cpu", "help", check=False).stdout
    flags = listing.partition("Recognized CPUID flags:")[2].split()
    assert guest_named("kvm64,+" + ",+".join(flags)).features >= LEVELS[V4]


def test_every_name_stands_for_itself():
    for name in guest_names():
        assert guest_named(name).name == name


@pytest.mark.parametrize(
    ("text", "level", "has", "lacks"),
    [
        ("kvm64", V1, "sse3 cx16", "ssse3 sahf"),
        ("KVM64, +SSSE3", V1, "ssse3", "sse4.1"),
        ("kvm64+ssse3", V1, "ssse3", "sse4.1"),
        ("-cpu kvm64,ssse3,sse4_1=on,+pcid,hv_relaxed,kvm=off", V1, "ssse3 sse4.1", "popcnt"),
        ("kvm64,+avx,+avx2", V1, "", "avx avx2"),
        ("Nehalem,+pclmuldq,+abm", V2, "pclmul lzcnt", "aes"),
        ("Haswell,-avx", V2, "bmi2", "avx avx2 fma"),
        ("Haswell -avx2", V2, "avx", "avx2"),
        ("Haswell,-avx2,+avx2", V2, "avx", "avx2"),
        ("Haswell,avx2=off", V2, "avx", "avx2"),
        ("Haswell,level=6", V2, "sse4.2 lzcnt", "avx2 bmi"),
        ("Haswell,xlevel=0x80000000", V1, "avx2", "lzcnt sahf"),
        ("Haswell-noTSX-IBRS", V3, "aes", "rtm"),
        ("Icelake-Client", V3, "gfni", "avx512f"),
        ("EPYC-Milan", V3, "sha", "vaes"),
        ("EPYC-Milan-v2", V3, "vaes", "avx512f"),
        ("EPYC-Turin", V4, "avx512vp2intersect", "amx-tile"),
        ("SierraForest-v2", V3, "avxvnni movdiri", "avx512f"),
        ("libvirt/GraniteRapids", V4, "amx-fp16", "movdiri"),
        ("x86-64-v2", V2, "", "aes"),
        ("x86-64-v2-AES", V2, "aes", "pclmul"),
        ("x86-64-v3", V3, "aes", "pclmul"),
        ("proxmox/x86-64-v4", V4, "aes", "pclmul"),
        ("cpu: cputype=x86-64-v2-AES,flags=-aes;+pcid;+pclmulqdq,hidden=1", V2, "pclmul", "aes"),
        ("evc-merom", V1, "ssse3", "sse4.1"),
        ("vmware/ivybridge", V2, "avx f16c", "avx2"),
        ('Intel(R) "Haswell" Generation', V3, "aes", "adx"),
        ("VMware EVC Cascade Lake", V4, "avx512vnni", "rtm"),
        ("intel-skylake", V4, "clwb", "avx512vnni"),
        ("AMD Opteron Generation 3 (no 3DNow!)", V1, "popcnt", "3dnow"),
        ('AMD "Zen 2" Generation', V3, "clwb", "vaes"),
        ("Hyper-V compatibility mode", V1, "sse3", "ssse3 popcnt"),
        ("Rosetta 2", V2, "aes", "avx"),
        ("VirtualApple @ 2.50GHz", V2, "aes", "avx"),
        ("Common KVM processor", V1, "cx16", "ssse3"),
        ("QEMU Virtual CPU version 2.5+", V1, "sahf", "ssse3"),
        ("QEMU Virtual CPU version 2.5+,+ssse3", V1, "ssse3", "popcnt"),
        ("Intel Xeon Processor (Skylake, IBRS, no TSX)", V4, "clwb", "rtm avx512vnni"),
        ("Intel Xeon Processor (Cascadelake),-avx512f", V3, "avx2", "avx512vnni"),
        ("AMD EPYC-Rome-v4 Processor (no XSAVES)", V3, "sha", "xsaves"),
        ("Intel(R) Core(TM)2 Duo CPU     T7700  @ 2.40GHz", V1, "ssse3", "sse4.1"),
        ("znver4,-avx512f", V3, "gfni", "avx512vl"),
    ],
)
def test_what_a_guest_has(text, level, has, lacks):
    features = guest_named(text).features
    assert level_of(features) == level
    assert set(has.split()) <= features
    assert features.isdisjoint(lacks.split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Haswell,-avxx", "flag 'avxx'.*Did you mean avx"),
        ("Haswell,avx=maybe", "avx=on or avx=off"),
        ("Haswell,level=high", "number"),
        ("Haswell-v9", "unknown guest model"),
        ("core2dou", "Did you mean core2duo"),
        ("evc-zen9", "unknown guest model"),
        ("custom-mine", "unknown guest model"),
        ("kvm32", "32-bit"),
        ("host-passthrough", "cpu:"),
        ("", "unknown guest model"),
    ],
)
def test_errors(text, message):
    with pytest.raises(ArchflagsError, match=f"(?s){message}"):
        guest_named(text)


@pytest.mark.parametrize(
    "text", ["x86-64-v3", "x86-64-v3+aes", "intel-skylake", "AMD A8-9600, 10 CORES 4C+6G", "host"]
)
def test_find_guest_leaves_other_names_alone(text):
    assert find_guest(text) is None


def test_passing_through_can_hide_features_but_add_none():
    assert all(map(passes_through, ["host", "max", "host-model", "cputype=host,flags=+aes"]))
    assert not passes_through("kvm64")
    cpu = cpu_named("icelake-server")
    assert apply_modifiers(cpu, "host,+amx-tile,migratable=off") == cpu
    limited = apply_modifiers(cpu, "host,-avx512f")
    assert (level_of(limited.usual), limited.virtual) == (V3, True)
