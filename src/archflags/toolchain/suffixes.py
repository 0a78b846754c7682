"""What a file's name says of its language.

The suffixes of C++, Fortran and assembly are GCC's, for which letter case matters:
https://gcc.gnu.org/onlinedocs/gcc/Overall-Options.html
"""

from __future__ import annotations

import os

CXX = (".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP")
_FORTRAN = (".f", ".for", ".ftn", ".fpp", ".f90", ".f95", ".f03", ".f08")
FORTRAN = (*_FORTRAN, *map(str.upper, _FORTRAN))
ASSEMBLY = (".s", ".S", ".sx")
HEADERS = (".h", ".hh", ".hp", ".hpp", ".hxx", ".h++", ".H", ".HPP", ".tcc")

_SOURCES = (".c", *CXX, *FORTRAN, ".f77", ".f18", ".cu", ".pyx")
_INCLUDED = (*HEADERS, ".inc", ".inl", ".ipp", ".tpp", ".txx", ".def", ".cuh", ".pxd", ".pxi")


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def is_source(name: str) -> bool:
    """Whether its code goes through a compiler of C, C++ or Fortran."""
    return _suffix(name) in _SOURCES


def is_assembly(name: str) -> bool:
    """For any assembler, NASM included."""
    return _suffix(name) in (*ASSEMBLY, ".asm")


def is_code(name: str) -> bool:
    """Whether it is text that ends up as machine code, in any language and also by inclusion."""
    return is_source(name) or is_assembly(name) or _suffix(name) in (*_INCLUDED, ".rs", ".go")
