import getpass
import socket
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archflags.errors import ArchflagsError
from archflags.fleet.load import load_fleet
from archflags.fleet.ranges import as_ranges, names_in
from archflags.plan.resolve import make_plan
from archflags.plan.scheduling import exclusions
from support import need, run, write
from support.inventories import levels, listed

# Slurm neither looks up nor contacts a cloud node that is powered down.
NODES = """\
NodeName=DEFAULT State=CLOUD CPUs=1 Features=amd,rome,ib
NodeName=amd[08-11]
# NodeName=retired Features=core2
nodename=old[1-2],r[1-2]n[01-02] CPUs=1 \\
   Feature="intel,ivybridge"  # was haswell
NodeName=gpu1 Features=turing,skylake,avx512
NodeName=pi Features=aarch64
PartitionName=all Nodes=ALL Default=YES
PartitionName=some Nodes=old1,gpu1
PartitionName=none
"""
OLD = ["old1", "old2", "r1n01", "r1n02", "r2n01", "r2n02"]
LEVELS = dict.fromkeys(["amd08", "amd09", "amd10", "amd11"], 3) | dict.fromkeys(OLD, 2)
LEVELS["gpu1"] = 4


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """Runs a client of a real controller on the loopback, whose nodes are never started."""
    folder = tmp_path_factory.mktemp("slurm")
    # The controller listens on the address of this machine's name.
    if socket.gethostbyname(socket.gethostname()) != "127.0.0.1":
        pytest.skip("the controller would listen beyond the loopback")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    settings = f"""\
ClusterName=test
SlurmctldHost={socket.gethostname().partition(".")[0]}(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoCtldInAddrAny
SlurmUser={getpass.getuser()}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmctldPidFile={folder}/pid
PrivateData=cloud
Include {folder}/nodes.conf
"""
    write(folder, {"slurm.conf": settings, "nodes.conf": NODES, "key": "k" * 32})
    munge = [need("munged", "munge"), "--foreground", "--force", f"--socket={folder}/munge"]
    munge += [f"--key-file={folder}/key", f"--pid-file={folder}/mpid", f"--seed-file={folder}/seed"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    environment = {"SLURM_CONF": folder / "slurm.conf"}
    need("sinfo", "slurm-client")
    with subprocess.Popen(munge, **quiet) as first:
        command = [need("slurmctld"), "-D", "-f", folder / "slurm.conf"]
        with subprocess.Popen(command, **quiet) as second:
            try:
                deadline = time.monotonic() + 40
                while "UP" not in run("scontrol", "ping", env=environment, check=False).stdout:
                    assert time.monotonic() < deadline and second.poll() is None
                    time.sleep(0.1)
                yield folder, lambda *words: run(*words, env=environment).stdout
            finally:
                first.kill()
                second.kill()


@pytest.mark.parametrize(
    "command",
    [
        ("scontrol", "show", "nodes"),
        ("scontrol", "--oneliner", "show", "nodes"),
        ("sinfo", "-N", "-o", "%N %f"),
        ("sinfo", "-h", "-o", "%N %f"),
        ("sinfo", "-o", "%10P %.5D %60N %.8m %40f %G"),
        ("sinfo", "-o", "%all"),
        ("sinfo", "-O", "features:40,nodes,nodelist:60"),
    ],
    ids=" ".join,
)
def test_what_real_slurm_prints(slurm, tmp_path, command):
    fleet = listed(tmp_path, slurm[1](*command))
    assert (levels(fleet), len(fleet.hosts)) == (LEVELS, len(LEVELS))
    assert fleet.set_aside == (("pi", "aarch64", 1),)


def test_columns_that_real_sinfo_cuts_lose_no_node(slurm, tmp_path):
    for options in (("-o", "%8N %f"), ("-O", "nodelist:9,nodes,features"), ("-N", "-l"), ()):
        with pytest.raises(ArchflagsError, match=r"cut short|names only|does not tell the CPU"):
            listed(tmp_path, slurm[1]("sinfo", *options))


def test_the_configuration_gives_the_same_and_slurm_takes_the_ranges(slurm):
    folder, client = slurm
    fleet = load_fleet(folder / "slurm.conf")
    assert levels(fleet) == LEVELS
    assert fleet.captures == (folder / "nodes.conf",)
    ranges = exclusions(make_plan(fleet))["slurm"].argument
    assert ranges == "old[1-2],r1n[01-02],r2n[01-02]"
    assert client("scontrol", "show", "hostnames", ranges).split() == OLD
    odd = ["n9", "n10", "n09", "n010", "n", "a1b", "a2b", "n099", "n100"]
    assert sorted(client("scontrol", "show", "hostnames", as_ranges(odd)).split()) == sorted(odd)


@given(st.sets(st.text("019x", max_size=3).map("n{}".format)))
def test_ranges_read_back(names):
    assert sorted(names_in(as_ranges(names))) == sorted(names)


@pytest.mark.parametrize(
    ("features", "level"),
    [
        ("skylake,v100", 3),
        ("skylake,gold6148", 4),
        ("skylake,cascadelake", 4),
        ("e5-2690,broadwell", 3),
        ("e5-2690", 2),
        ("ivybridge,haswell", 2),
        ("haswell,avx512", 3),
        ("amd,opteron,bdver2", 2),
        ("AMD_EPYC_7763,x1001", 3),
        ("cpu,amd_7h12", 3),
        ("Xeon,X5550", 2),
        ("Opteron,2356", 1),
        ("xeon2650v4,opa,xeon24", 3),
        ("XEON_E5_2630v4", 3),
        ("Intel,Xeon,Gold6338,A40", 4),
        ("CPU_GEN:SKX,CPU_SKU:5118,GPU_GEN:TUR", 4),
        ("epyc,zen4,ampere,p6000", 4),
        ("dynamic,c5.xlarge", 4),
        ("x86-64-v2,x86-64-v3", 3),
        ("amd,phoenix", 4),
    ],
)
def test_a_sites_words(tmp_path, features, level):
    assert levels(listed(tmp_path, f"NodeName=n Features={features}")) == {"n": level}


@pytest.mark.parametrize(
    "features",
    ["turing", "ampere,grace", "phoenix", "platinum,m3,n100", "intel,xeon,avx512", "x86_64", ""],
)
def test_words_that_name_no_cpu(tmp_path, features):
    with pytest.raises(ArchflagsError, match=r"listing:2: .* 2 hosts\n  n1, n2: "):
        listed(tmp_path, f"NodeName=ok Features=haswell\nNodeName=n[1-2] Features={features}")


def test_names_replace_words_and_fill_in_for_nodes_without_any(tmp_path):
    listing = """\
NODELIST PARTITION AVAIL_FEATURES
a1       main*     HSW,ib
a2       main*     skylake
a3       main*     rome,nehalem
a4       main*     gpu,westmere
a5       main*     tx2
b[1-2]   legacy    (null)
c[1-2]   other     (null)
d1       other     (null)
"""
    names = """  names: {hsw: haswell, skylake: skylake-avx512, rome: null, gpu: icelake,
    tx2: aarch64, legacy: core2, "c[1-2]": znver2, "d*": znver4}"""
    fleet = listed(tmp_path, listing, names)
    assert list(levels(fleet).values()) == [3, 4, 2, 2, 1, 1, 3, 3, 4]
    assert [host.name for host in fleet.set_aside] == ["a5"]


def test_json(tmp_path):
    nodes = [{"name": "a", "features": ["ib", "zen2"]}, {"name": "b", "features": "ib,nehalem"}]
    assert levels(listed(tmp_path, {"nodes": nodes})) == {"a": 3, "b": 2}
    groups = [{"nodes": {"nodes": ["a", "b"]}, "features": {"total": "haswell"}}]
    assert levels(listed(tmp_path, {"sinfo": groups})) == {"a": 3, "b": 3}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("NodeName=a Features=haswell\nInclude more.conf", "2: it includes more.conf"),
        ("NodeName=n[1-999999999] Features=haswell", "over 250,000"),
        ("NodeName=r[1-999]n[1-999] Features=haswell", "over 250,000"),
        ("NodeName=n[9-1] Features=haswell", "backwards"),
        ("ClusterName=empty", "lists no hosts"),
    ],
)
def test_errors(tmp_path, text, cause):
    with pytest.raises(ArchflagsError, match=cause):
        listed(tmp_path, text)


def test_spaces_may_stand_around_an_equals_sign(tmp_path):
    conf = """NodeName = DEFAULT Features=icelake-server
NodeName=new
NodeName = old Features = nehalem
NodeName=mid Comment= Features= haswell
"""
    assert levels(listed(tmp_path, conf)) == {"new": 4, "old": 2, "mid": 3}


def test_no_node_is_passed_over(tmp_path):
    with pytest.raises(ArchflagsError, match="listing:2: NodeName has no value"):
        listed(tmp_path, "NodeName=a Features=haswell\nNodeName= Features=nehalem\n")
    write(tmp_path, {f"{number}.conf": f"Include {number + 1}.conf\n" for number in range(300)})
    with pytest.raises(ArchflagsError, match="includes over 200 files"):
        listed(tmp_path, "NodeName=a Features=haswell\nInclude 0.conf\n")
