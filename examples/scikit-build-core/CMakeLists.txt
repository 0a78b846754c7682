cmake_minimum_required(VERSION 3.18...4.0)
project(checksum C)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(checksum MODULE WITH_SOABI checksum.c)
# The hook replaces -march=native with the fleet's baseline.
target_compile_options(checksum PRIVATE -O3 -march=native)
install(TARGETS checksum DESTINATION .)
