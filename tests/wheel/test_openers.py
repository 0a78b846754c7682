import pytest

from archflags.wheel.openers import opened_libraries
from support import write


@pytest.mark.parametrize(
    ("sources", "opened"),
    [
        (['CDLL(here + "/lib/libcore.so.1")'], True),
        (["ffi.dlopen(path())", 'def path(): return f"{here}/libcore{suffix}"'], True),
        (['cdll[f"lib{name}.so"] for name in ["core"]'], True),
        (['numpy.ctypeslib.load_library("libcore", here)'], True),
        (['for path in here.glob("lib*.so*"): CDLL(path)'], True),
        (['LIBRARY = "libcore.so.1"'], False),
        (['"""The extension links to libcore.so.1."""\nCDLL("libcore_plugin.so")'], False),
        (['CDLL(files("core") / "libother.so")  # not libcore.so'], False),
    ],
)
def test_a_library_counts_where_code_opens_libraries_and_names_it(tmp_path, sources, opened):
    write(tmp_path, {f"{number}.py": source for number, source in enumerate(sources)})
    files = {path.name: path for path in tmp_path.iterdir()}
    assert bool(opened_libraries(files, ["pkg/lib/libcore.so.1"])) == opened
