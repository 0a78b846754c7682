import pytest

from archflags.errors import ArchflagsError
from archflags.fleet.load import load_fleet
from support.inventories import levels, listed

SHEET = """\
Host name,Rack,CPU,CPU model,Instance type,Qty,OS
web,"A, left",2,Intel® Xeon® Gold 5320,,"1,200",Ubuntu 22.04 LTS
db[1-2],B,1,E5-2680 v2,,2,Windows Server 2019
batch,,4,,c5a.large,40.0,
edge,,4,Raspberry Pi 4,,3,
"""


@pytest.mark.parametrize(
    "data",
    [
        SHEET.encode(),
        SHEET.replace("\n", "\r\n").encode("utf-8-sig"),
        SHEET.replace("\n", "\r").encode("cp1252"),
        SHEET.replace(",", "\t").replace("1\t200", "1 200").encode("utf-16"),
        f"sep=;\n{SHEET.replace(',', ';').replace('1;200', '1.200')}".encode(),
        f"Processors,,,\nExported: today,,\n,,,\n{SHEET}\n,,\n-,-,-,--\nSum,,,,,1245\n".encode(),
        SHEET.replace("Host name", " HOSTNAME ")
        .replace("Qty", "count")
        .replace("40.0", "4E+01")
        .encode(),
    ],
    ids=["plain", "windows", "old-mac", "unicode-text", "european", "titles", "headings"],
)
def test_sheets_as_people_save_them(tmp_path, data):
    (tmp_path / "hosts.csv").write_bytes(data)
    fleet = load_fleet(tmp_path / "hosts.csv")
    assert [(host.name, host.level.number, host.count, host.os) for host in fleet.hosts] == [
        ("web", 4, 1200, "ubuntu-22.04"),
        ("db1", 2, 1, "Windows Server 2019"),
        ("db2", 2, 1, "Windows Server 2019"),
        ("batch", 3, 40, None),
    ]
    assert fleet.set_aside == (("edge", "aarch64", 3),)


def test_flags_decide_only_if_they_are_a_whole_list(tmp_path):
    sheet = "name,cpu,flags\na,haswell,avx2\nb,haswell,fpu sse2 pni\n"
    assert levels(listed(tmp_path, sheet)) == {"a": 3, "b": 1}


def test_names_explain_a_cell(tmp_path):
    sheet = "name,cpu\na,Old  Dell\nb,skylake\nc,\n"
    names = "  names: {old dell: nehalem, skylake: skylake-sp, c: haswell}"
    assert levels(listed(tmp_path, sheet, names)) == {"a": 2, "b": 4, "c": 3}


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ("b,,1", "b: its row names no CPU"),
        ("b", "b: its row names no CPU"),
        ("b,Xenon Gold 5320,1", "b: unknown CPU .* Did you mean xeon gold 5320"),
        ("b,haswell,-1", "not a count"),
        ("b,haswell,1,core2", "more cells"),
        ('"b,haswell,1\nc,core2,1', "not valid CSV"),
    ],
)
def test_errors_name_the_line(tmp_path, row, why):
    with pytest.raises(ArchflagsError, match=f"(?s)listing:3: .*{why}"):
        listed(tmp_path, f"name,cpu,count\na,haswell,1\n{row}\n")


def test_a_column_of_unknown_names_is_refused_before_its_end(tmp_path):
    with pytest.raises(ArchflagsError, match="at least 201 hosts"):
        listed(tmp_path, "cpu\n" + "".join(f"SN{number}\n" for number in range(5000)))


@pytest.mark.parametrize("first", ["host,cpu\nold,core2\n", "CPU\ncore2\n"])
def test_no_table_of_joined_sheets_is_taken_for_a_title(tmp_path, first):
    sheet = f"{first}\nOS,Processor,Host name\nrocky 9,skylake,new\n"
    assert sorted(levels(listed(tmp_path, sheet)).values()) == [1, 3]


def test_what_a_row_says_is_absent_lowers_its_model(tmp_path):
    sheet = 'name,cpu,flags,without\na,haswell,no avx2,\nb,haswell,,"aes, avx"\nc,haswell,,\n'
    assert levels(listed(tmp_path, sheet, "  without: [rdrnd]")) == {"a": 2, "b": 2, "c": 3}
