"""The loader's failures, from a host's release and from its capture."""

import pytest

from archflags.audit.model import Outcome
from archflags.fleet.load import load_fleet
from support import archflags, fleet_file, need, run
from support.binaries import V2, V4, audited, build, host, outcome, verdicts, wheel

BASE = {"libc.so.6", "libm.so.6", "libdl.so.2", "libgcc_s.so.1", "libstdc++.so.6"}
CALLER = "int f(void); int g(void) { return f(); }\n"
MODULE = CALLER + "void *PyInit_m(void) { return 0; }\n"


def captured(*more, libc="glibc 2.35"):
    return host(libc=libc, libraries=BASE.union(more))


def library(folder, soname, source="int f(void) { return 1; }", *flags):
    return build(folder / soname, source, f"-Wl,-soname,{soname}", *flags)


def needing(tmp_path, soname, *flags, source=CALLER):
    return build(tmp_path / "out/libx.so", source, library(tmp_path / "lib", soname), *flags)


def said(found):
    return " ".join(f"{finding.statement} {finding.remedy}" for finding in found.findings)


def test_a_version_that_the_release_does_not_ship(tmp_path):
    user = needing(tmp_path, "libssl.so.1.1")
    found = outcome(user, host(os="ubuntu-22.04"))
    assert found.verdict == "fails" and "Rebuild against libssl.so.3" in said(found)
    assert outcome(user, host(os="ubuntu-20.04")).verdict == "ok"
    # A capture outranks the release.
    assert outcome(user, captured("libssl.so.1.1")._replace(os="ubuntu-22.04")).verdict == "ok"


def test_only_a_capture_proves_another_library_absent(tmp_path):
    user = needing(tmp_path, "libibverbs.so.1")
    assert outcome(user, host(os="ubuntu-22.04")) == Outcome((), ("libibverbs.so.1",))
    assert outcome(user, captured("libibverbs.so.1")) == Outcome(())
    found = outcome(user, captured())
    assert found.verdict == "fails" and "Install it on the host" in said(found)


def test_a_real_capture(tmp_path):
    (tmp_path / "here.txt").write_text(archflags("probe").stdout)
    fleet = fleet_file(tmp_path, "hosts: [{capture: here.txt}]")
    result = archflags(
        "audit", fleet, needing(tmp_path, "libabsent.so.7"), need("gcc"), check=False
    )
    assert result.stdout.startswith("fails: 1 of 2 files") and "libabsent.so.7" in result.stdout


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_origin_is_followed_and_only_rpath_is_inherited(tmp_path, tags):
    inner = library(tmp_path / "lib", "libinner.so.1")
    outer = library(tmp_path / "lib", "libouter.so.1", CALLER, inner)
    flags = [outer, f"-Wl,{tags},-rpath,$ORIGIN/../lib,-rpath-link,{inner.parent}"]
    program = build(tmp_path / "bin/program", "int g(void); int main() { return !g(); }", *flags)
    starts = run(program, check=False).returncode == 0
    assert starts == (tags == "--disable-new-dtags")
    assert outcome(program, captured(libc="glibc 2.99")).verdict == ("ok" if starts else "fails")


def test_the_code_of_a_library_on_the_runpath_counts(tmp_path):
    early = "double x; __attribute__((constructor)) int f(void) { return x *= 3; }"
    wide = library(tmp_path / "lib", "libwide.so", early, "-mavx")
    user = build(tmp_path / "libx.so", CALLER, wide, "-Wl,-rpath,$ORIGIN/lib")
    assert verdicts(user) == ["fails", "fails", "ok", "ok"]


def test_a_folder_that_no_capture_lists_leaves_doubt(tmp_path):
    found = outcome(needing(tmp_path, "liby.so.1", "-Wl,-rpath,/opt/y/lib"), captured())
    assert found.verdict == "likely-fails" and "/opt/y/lib" in said(found)


@pytest.mark.parametrize(
    ("rpath", "verdict"), [("$ORIGIN/../p.libs", "ok"), ("$ORIGIN", "likely-fails")]
)
def test_a_library_bundled_in_a_wheel(tmp_path, rpath, verdict):
    module = needing(tmp_path, "libssl.so.1.1", f"-Wl,-rpath,{rpath}", source=MODULE)
    members = {"p/m.so": module, "p.libs/libssl.so.1.1": tmp_path / "lib/libssl.so.1.1"}
    assert outcome(wheel(tmp_path / "p.whl", members), host(os="ubuntu-22.04")).verdict == verdict


def versioned(tmp_path, soname, version):
    tmp_path.mkdir(exist_ok=True)
    (tmp_path / "versions").write_text(f"{version} {{ global: f; }};")
    script = f"-Wl,--version-script,{tmp_path / 'versions'}"
    provider = library(tmp_path / "lib", soname, "int f(void) { return 1; }", script, "-nostdlib")
    return build(tmp_path / "libx.so", CALLER, provider, "-nostdlib")


@pytest.mark.parametrize(
    ("soname", "version", "old", "new", "remedy"),
    [
        ("libc.so.6", "GLIBC_2.34", "rocky-8.9", "rhel-9", "manylinux"),
        ("libc.so.6", "GLIBC_2.28", "centos-7", "kylin-V10", "manylinux"),
        ("libc.so.6", "GLIBC_ABI_DT_RELR", "ubuntu-22.04", "debian-12", "manylinux"),
        ("libstdc++.so.6", "GLIBCXX_3.4.29", "openeuler-22.03", "amzn-2023", "-static-libstdc++"),
        ("libstdc++.so.6", "CXXABI_1.3.13", "ubuntu-20.04", "ubuntu-22.04", "-static-libstdc++"),
    ],
)
def test_a_symbol_version_that_is_too_new(tmp_path, soname, version, old, new, remedy):
    user = versioned(tmp_path, soname, version)
    found = outcome(user, host(os=old))
    assert found.verdict == "fails" and f"needs {version} (for f)" in said(found)
    assert remedy in said(found)
    assert outcome(user, host(os=new)).verdict == outcome(user, host()).verdict == "ok"


def test_a_version_that_only_updates_have(tmp_path):
    user = versioned(tmp_path, "libc.so.6", "GLIBC_2.35")
    assert outcome(user, host(os="rhel-9")).verdict == "likely-fails"
    assert outcome(user, captured(libc="glibc 2.34")).verdict == "fails"


def test_glibc_and_musl(tmp_path):
    hosts, main = [host(os="alpine-3.20"), host(os="debian-13")], "int main() {}"
    assert verdicts(build(tmp_path / "a", main), hosts) == ["fails", "ok"]
    assert "musllinux" in said(outcome(tmp_path / "a", hosts[0]))
    assert verdicts(build(tmp_path / "b", main, "-static"), hosts) == ["ok", "ok"]
    need("musl-gcc", "musl-tools")
    assert verdicts(build(tmp_path / "c", main, compiler="musl-gcc"), hosts) == [
        "ok",
        "likely-fails",
    ]


def test_a_library_opened_by_its_unversioned_name(tmp_path):
    opens = '#include <dlfcn.h>\nvoid *f(void) { return dlopen("libcuda.so", 1)%s; }'
    user = build(tmp_path / "liba.so", opens % "")
    found = outcome(user, captured("libcuda.so.1"))
    assert found.verdict == "likely-fails" and "Open libcuda.so.1 instead" in said(found)
    assert outcome(user, captured("libcuda.so", "libcuda.so.1")).verdict == "ok"
    assert outcome(user, captured()).verdict == "ok"
    assert "libcuda.so, unversioned" in said(outcome(user, host(os="debian-13")))
    careful = build(tmp_path / "libb.so", opens % ' ?: dlopen("libcuda.so.1", 1)')
    assert outcome(careful, captured("libcuda.so.1")).verdict == "ok"


def test_dlclose_without_libdl(tmp_path):
    source = "#include <dlfcn.h>\nint f(void *handle) { return dlclose(handle); }\n"
    run("ar", "rcs", tmp_path / "libx.a", build(tmp_path / "x.o", source))
    for path in (tmp_path / "libx.a", build(tmp_path / "liba.so", source, "-nostdlib")):
        found = outcome(path, host(os="ubuntu-20.04"))
        assert (
            found.verdict == "likely-fails" and "dlclose" in said(found) and "-ldl" in said(found)
        )
        assert outcome(path, host(os="ubuntu-22.04")).verdict == "ok"
    libdl = library(tmp_path, "libdl.so.2", "void dlclose(void) {}", "-nostdlib")
    linked = build(tmp_path / "libb.so", source, "-nostdlib", libdl)
    assert outcome(linked, host(os="ubuntu-20.04")).verdict == "ok"


def test_the_isa_note(tmp_path):
    program = build(tmp_path / "program", "int main() {}", "-Wl,-z,x86-64-v3")
    hosts = [host(V2, os="debian-13"), host(V2), host(V4, os="debian-13")]
    assert verdicts(program, hosts) == ["fails", "likely-fails", "ok"]
    # No flag of the compiler's takes away a note that the start files bring.
    advice = said(outcome(program, hosts[0]))
    assert "sysroot_linux-64=2.28" in advice and "archflags exec" not in advice


@pytest.mark.parametrize(
    ("soname", "version", "verdicts_there"),
    [
        ("libgcc_s.so.1", "GCC_12.0.0", "ok ok"),
        ("libgcc_s.so.1", "GCC_13.0.0", "fails ok"),
        ("libstdc++.so.6", "CXXABI_1.3.17", "fails fails"),
        ("libstdc++.so.6", "CXXABI_1.3.99", "fails fails"),
        ("libgomp.so.1", "OMP_5.1", "ok ok"),
        ("libgomp.so.1", "OMP_5.2", "fails ok"),
        ("libgfortran.so.5", "GFORTRAN_13", "fails ok"),
        ("libcrypto.so.3", "OPENSSL_3.2.0", "fails ok"),
        ("libc.so.6", "GLIBC_ABI_GNU2_TLS", "fails likely-fails"),
        ("libc.so.6", "GLIBC_ABI_UNHEARD_OF", "unknown unknown"),
    ],
)
def test_every_family_of_versions(tmp_path, soname, version, verdicts_there):
    hosts = [host(os="debian-12"), host(os="debian-13")]
    assert verdicts(versioned(tmp_path, soname, version), hosts) == verdicts_there.split()


def test_a_capture_knows_the_versions_that_its_loader_does(tmp_path):
    (tmp_path / "here.txt").write_text(archflags("probe").stdout)
    (here,) = load_fleet(fleet_file(tmp_path, "hosts: [{capture: here.txt}]")).hosts
    seen = set()
    for version in ("OMP_4.5", "OMP_5.1", "OMP_5.2", "GOMP_4.0.7", "GOMP_PLUGIN_1.0"):
        user = versioned(tmp_path, "libgomp.so.1", version)
        loads = "not found" not in run("ldd", user).stdout
        assert outcome(user, here).verdict == ("ok" if loads else "fails")
        seen.add(loads)
    assert seen == {True, False}


def test_a_shipped_library_lacks_a_version(tmp_path):
    user, shipped = versioned(tmp_path / "new", "liba.so", "A_2"), tmp_path / "old/lib/liba.so"
    run(need("patchelf"), "--set-rpath", "$ORIGIN/../old/lib", user)
    versioned(tmp_path / "old", "liba.so", "A_1")
    assert f"needs A_2 (for f), which {shipped} lacks" in said(outcome(user, host()))


def test_an_executable_stack(tmp_path):
    hosts = [host(os="debian-12"), host(os="debian-13")]
    stack = library(tmp_path, "libs.so", "int f(void) { return 1; }", "-Wl,-z,execstack")
    flags = [stack, "-Wl,-rpath,$ORIGIN"]
    assert verdicts(build(tmp_path / "m.so", MODULE, *flags), hosts) == ["ok", "fails"]
    program = build(tmp_path / "app", "int f(void); int main() { return f(); }", *flags)
    assert audited(program, stack, hosts=hosts).verdict == "ok"


def test_packed_relocations(tmp_path):
    source = "static int x; int *at = &x;"
    user = build(tmp_path / "libx.so", source, "-nostdlib", "-Wl,-z,pack-relative-relocs")
    hosts = [host(os=name) for name in ("alpine-3.16", "alpine-3.18", "debian-11", "debian-12")]
    assert verdicts(user, hosts) == ["fails", "ok", "fails", "ok"]


def test_a_missing_interpreter(tmp_path):
    program = build(tmp_path / "app", "int main() {}", "-Wl,--dynamic-linker,/opt/none/ld.so")
    assert verdicts(program, [host(os="debian-13"), host()]) == ["fails", "unknown"]
