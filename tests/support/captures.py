"""Captures of made-up machines, in the layouts that Linux and lscpu print."""

import json

CORE2 = (
    "fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr sse "
    "sse2 ht syscall nx lm constant_tsc rep_good nopl pni ssse3 cx16 lahf_lm"
)
BULLDOZER = (
    "fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr sse "
    "sse2 ht syscall nx mmxext lm rep_good pni pclmulqdq ssse3 cx16 sse4_1 sse4_2 popcnt aes xsave "
    "avx lahf_lm svm abm sse4a misalignsse 3dnowprefetch xop fma4 topoext arat npt"
)
ICELAKE = (
    "fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr sse "
    "sse2 ss ht syscall nx pdpe1gb rdtscp lm constant_tsc rep_good nopl xtopology pni pclmulqdq "
    "ssse3 fma cx16 pcid sse4_1 sse4_2 x2apic movbe popcnt aes xsave avx f16c rdrand lahf_lm abm "
    "3dnowprefetch fsgsbase bmi1 avx2 smep bmi2 erms avx512f avx512dq rdseed adx smap avx512ifma "
    "clflushopt clwb avx512cd sha_ni avx512bw avx512vl xsaveopt xsavec xgetbv1 xsaves avx512vbmi "
    "umip pku ospke avx512_vbmi2 gfni vaes vpclmulqdq avx512_vnni avx512_bitalg avx512_vpopcntdq "
    "rdpid fsrm md_clear rtm_always_abort flush_l1d arch_capabilities"
)
NAME = "Intel(R) Xeon(R) Gold 5320 CPU @ 2.20GHz"

ENGLISH = ("Architecture:", "Vendor ID:", "Model name:", "CPU family:", "Model:", "Flags:")
CHINESE = tuple(
    f"{label}\N{FULLWIDTH COLON}"
    for label in ("架构", "厂商 ID", "型号名称", "CPU 系列", "型号", "标记")
)
FRENCH = tuple(
    f"{label}\N{NO-BREAK SPACE}:"
    for label in ("Architecture", "Constructeur", "Nom de modèle", "Famille", "Modèle", "Drapeaux")
)


def cpuinfo(*cores, name=NAME):
    """/proc/cpuinfo, with a core for each list of flags."""
    return "".join(
        f"processor\t: {number}\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 106\n"
        f"model name\t: {name}\nstepping\t: 6\ncpu MHz\t\t: {800 + 97 * number}.000\n"
        f"apicid\t\t: {2 * number}\nfpu\t\t: yes\nfpu_exception\t: yes\nwp\t\t: yes\n"
        f"flags\t\t: {flags}\nvmx flags\t: vnmi ept vpid\nbugs\t\t: spectre_v1 spectre_v2\n"
        "bogomips\t: 4400.00\npower management:\n\n"
        for number, flags in enumerate(cores)
    )


def _lscpu_fields(flags, name, labels):
    values = ("x86_64", "GenuineIntel", name, "6", "106", flags)
    fields = [pair for pair in zip(labels, values, strict=True) if pair[1]]
    bios = [("BIOS Model name:", "Other To Be Filled"), ("BIOS CPU family:", "179")]
    return [*fields[:3], *bios, *fields[3:], ("L1d cache:", "48 KiB")]


def lscpu(flags, name=NAME, labels=ENGLISH, width=10_000):
    """As on a terminal, a value is cut every `width` characters, in the middle of words."""
    return "".join(
        f"{label if start == 0 else '':<20}{value[start : start + width]}\n"
        for label, value in _lscpu_fields(flags, name, labels)
        for start in range(0, len(value), width)
    )


def lscpu_json(flags, labels=ENGLISH, **layout):
    fields = [{"field": label, "data": data} for label, data in _lscpu_fields(flags, NAME, labels)]
    return json.dumps({"lscpu": [{**fields[0], "children": fields[1:]}]}, **layout)
