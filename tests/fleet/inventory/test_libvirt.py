from pathlib import Path
from xml.etree import ElementTree

import pytest

from archflags.errors import ArchflagsError
from archflags.fleet.flags import features_of
from archflags.isa.features import usable
from archflags.isa.levels import level_of
from support import need, run
from support.inventories import levels, listed


def capabilities(model, *features, arch="x86_64"):
    added = "".join(f"<feature name='{name}'/>" for name in features)
    cpu = f"<cpu><arch>{arch}</arch><model>{model}</model>{added}</cpu>"
    return f"<capabilities>\n<host>{cpu}<cpus><cpu id='0'/></cpus></host></capabilities>\n"


def domain_capabilities(host_model, domain="kvm"):
    return f"""<domainCapabilities><domain>{domain}</domain><arch>x86_64</arch>
    <vcpu max='255'/><cpu><mode name='host-model'>{host_model}</mode>
    <mode name='custom'><model usable='no'>Icelake-Server</model></mode></cpu>"""


def test_no_model_promises_more_than_libvirts_own_map_and_each_has_its_level(tmp_path):
    need("virsh", "libvirt-clients")
    files = Path("/usr/share/libvirt/cpu_map").glob("x86_*.xml")
    models = [model for file in files for model in ElementTree.parse(file).findall("model")]
    assert len(models) > 50
    for model in models:
        flags = [each.get("name") for each in model.iter("feature") if not each.get("removed")]
        own = usable(features_of(flags))
        (host,) = listed(tmp_path, capabilities(model.get("name"), "vme")).hosts
        assert (host.features - own, host.level) == (set(), level_of(own)), model.get("name")


def test_the_real_virsh_with_its_test_driver(tmp_path):
    printed = run(need("virsh", "libvirt-clients"), "-c", "test:///default", "capabilities").stdout
    fleet = listed(tmp_path, printed, "- haswell")
    assert fleet.set_aside == (("listing", "i686", 1),)
    as_64_bit = printed.replace("<arch>i686</arch>", "<arch>x86_64</arch>", 1)
    with pytest.raises(ArchflagsError, match="names no model"):
        listed(tmp_path, as_64_bit)
    with_model = as_64_bit.replace("</arch>", "</arch><model>Nehalem</model>", 1)
    assert levels(listed(tmp_path, with_model)) == {"listing": 2}


@pytest.mark.parametrize(
    ("text", "level"),
    [
        (capabilities("Haswell-noTSX"), 3),
        (capabilities("Haswell-noTSX", "vme", "f16c", "abm"), 3),
        (capabilities("Haswell-noTSX", "vme", "f16c"), 2),
        (capabilities("IvyBridge", "avx2", "bmi1", "bmi2", "fma", "abm", "movbe"), 3),
        (capabilities("n270", "lm", "cx16", "lahf_lm", "sse4.1", "sse4.2", "popcnt"), 2),
        (domain_capabilities("<model>Skylake-Server</model>"), 4),
        (domain_capabilities("<model>EPYC</model><feature policy='disable' name='avx'/>"), 2),
        (domain_capabilities("<feature policy='require' name='sse2'/>"), 1),
    ],
    ids=range(8),
)
def test_the_model_and_its_differences(tmp_path, text, level):
    assert levels(listed(tmp_path, text, name="kvm1.xml")) == {"kvm1": level}


def test_several_hosts_in_one_file(tmp_path):
    text = capabilities("Haswell") + capabilities("Penryn") + capabilities("POWER9", arch="ppc64le")
    fleet = listed(tmp_path, text)
    assert (levels(fleet), len(fleet.set_aside)) == ({"listing-1": 3, "listing-2": 1}, 1)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (domain_capabilities("<model>EPYC</model>", domain="qemu"), "emulator"),
        (domain_capabilities(""), "names no model"),
        (domain_capabilities("<model>EPYC</model>")[:150], "cut short"),
        (capabilities("Unheard-of"), "'Unheard-of' is unknown"),
    ],
    ids=range(4),
)
def test_errors(tmp_path, text, why):
    with pytest.raises(ArchflagsError, match=why):
        listed(tmp_path, text)
