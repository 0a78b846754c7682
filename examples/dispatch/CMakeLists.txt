cmake_minimum_required(VERSION 3.18)
project(nearest C)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# cmake -B build -DCMAKE_MODULE_PATH="$(archflags cmake-dir)"
include(ArchFlags)
archflags_apply(FLEET fleet.yaml)

add_executable(nearest main.c search.c)
archflags_multiversion(nearest SOURCES search.c)
archflags_guard(nearest)
