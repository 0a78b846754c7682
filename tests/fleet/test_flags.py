import itertools

import pytest

from archflags.errors import ArchflagsError
from archflags.fleet.flags import _vocabulary, features_in


@pytest.mark.parametrize(
    "text",
    [
        "fpu pni abm lahf_lm sse4_1 fma4",
        "Flags:   FPU PNI ABM LAHF_LM SSE4_1 FMA4",
        "sse3, lzcnt, sahf, sse4.1, fma4",
        "sse3,lzcnt,sahf,sse4.1,fma4",
        "-msse3 -mlzcnt -msahf -msse4.1 -mfma4 -mno-avx",
        "+sse3,+lzcnt,-avx2,-movbe,+sahf,+sse4.1,+fma4",
        # YAML turns the line ends of a wrapped paste into spaces.
        "fpu pni ab m lahf_ lm sse 4_1 fma 4",
    ],
)
def test_spellings(text):
    assert features_in(text) == {"sse3", "lzcnt", "sahf", "sse4.1", "fma4"}


def test_sm3_and_sm4_of_hygon_and_zhaoxin_are_not_intels():
    assert features_in("avx avx2 sm3 sm4") == {"avx", "avx2"}
    assert features_in("sha512 sm3 sm4") == {"sha512", "sm3", "sm4"}


def test_no_two_flags_spell_a_third():
    """Otherwise joining the pieces of a wrapped word could swallow real flags."""
    known = _vocabulary()
    assert [pair for pair in itertools.product(known, known) if "".join(pair) in known] == []


@pytest.mark.parametrize(("text", "cause"), [("fp asimd aes sha2", "Arm"), ("fast", "no x86-64")])
def test_flags_that_are_not_of_x86(text, cause):
    with pytest.raises(ArchflagsError, match=cause):
        features_in(text)
