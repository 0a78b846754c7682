"""A CMake project that brings in -march=native in every way. Its sources refuse to be native."""

from support import need, write
from support.launching import NO_AVX

_REACHED = """
cmake_minimum_required(VERSION 3.18)
project(placements C)
include(CheckCSourceCompiles)
include(ExternalProject)
include(FetchContent)

set(CMAKE_REQUIRED_FLAGS -march=native)
file(READ safe.c safe)
check_c_source_compiles("${safe} int main(void) { return 0; }" PROBE_IS_HELD)
if(NOT PROBE_IS_HELD)
  message(FATAL_ERROR "the probe was native")
endif()

foreach(name flags release options definitions compiler)
  add_subdirectory(${name})
endforeach()
foreach(name plain computed interface imported response launcher rule)
  add_library(${name} OBJECT safe.c)
endforeach()
target_compile_options(plain PRIVATE $<$<CONFIG:Release>:-march=native>)
target_compile_options(computed PRIVATE -march=$<LOWER_CASE:NATIVE>)
add_library(fast INTERFACE)
target_compile_options(fast INTERFACE -march=native)
target_link_libraries(interface fast)
add_library(foreign INTERFACE IMPORTED)
set_property(TARGET foreign PROPERTY INTERFACE_COMPILE_OPTIONS -march=native)
target_link_libraries(imported foreign)
target_compile_options(response PRIVATE "@${CMAKE_SOURCE_DIR}/native.rsp")
target_compile_options(launcher PRIVATE -march=native)
set_property(TARGET launcher PROPERTY C_COMPILER_LAUNCHER "${CMAKE_SOURCE_DIR}/logger")
target_compile_options(rule PRIVATE -march=native)
set_property(TARGET rule PROPERTY RULE_LAUNCH_COMPILE "env X=1")
add_library(source STATIC own.c)
set_source_files_properties(own.c PROPERTIES COMPILE_OPTIONS -march=native)

FetchContent_Declare(fetched SOURCE_DIR "${CMAKE_SOURCE_DIR}/inner")
FetchContent_MakeAvailable(fetched)
ExternalProject_Add(external SOURCE_DIR "${CMAKE_SOURCE_DIR}/inner" INSTALL_COMMAND "")

add_custom_target(custom COMMAND gcc -march=native -c "${CMAKE_SOURCE_DIR}/safe.c")
ExternalProject_Add(made SOURCE_DIR "${CMAKE_SOURCE_DIR}/made" BUILD_IN_SOURCE ON
  CONFIGURE_COMMAND "" BUILD_COMMAND make INSTALL_COMMAND "" EXCLUDE_FROM_ALL ON)
"""

_SETTINGS = {
    "flags": 'string(APPEND CMAKE_C_FLAGS " -march=native")',
    "release": 'string(APPEND CMAKE_C_FLAGS_RELEASE " -march=native")',
    "options": "add_compile_options(-march=native)",
    "definitions": "add_definitions(-march=native)",
    "compiler": "set(CMAKE_C_COMPILER /usr/bin/gcc)\nadd_compile_options(-march=native)",
    "inner": "cmake_minimum_required(VERSION 3.18)\nproject(inner C)\n"
    "add_compile_options(-march=native)",
}

#: Targets outside `all`, whose rules call a compiler themselves.
DIRECT = ("custom", "made")


def placements(folder):
    need("make")
    files = {
        f"{name}/CMakeLists.txt": f"{setting}\nadd_library({name} OBJECT ../safe.c)\n"
        for name, setting in _SETTINGS.items()
    }
    files |= {
        "CMakeLists.txt": _REACHED,
        "safe.c": NO_AVX,
        "own.c": NO_AVX,
        "native.rsp": "-march=native",
        "logger": '#!/bin/sh\necho "$@" >"$0.log"\nexec "$@"\n',
        "made/Makefile": "all:\n\t$(CC) -march=native -c ../safe.c\n",
    }
    (write(folder, files) / "logger").chmod(0o755)
    return folder
