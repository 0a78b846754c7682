from pathlib import Path

import pytest

from support import need, run


@pytest.fixture(scope="session")
def subject(tmp_path_factory):
    """A static program that does what its arguments say: see subject.c."""
    program = tmp_path_factory.mktemp("verify") / "the subject"
    source = Path(__file__).with_name("subject.c")
    run(need("gcc"), "-w", "-static", "-pthread", "-march=x86-64", source, "-o", program)
    return program
