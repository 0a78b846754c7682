# A transfer library as it is often found: it runs only on CPUs like the one that built it.
# archflags fixes it without an edit to this file.
cmake_minimum_required(VERSION 3.18)
project(transfer CXX)

set(CMAKE_CXX_COMPILER g++)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -Ofast -march=native")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(transfer_engine STATIC src/engine.cpp)

find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)
Python3_add_library(transfer MODULE src/module.cpp)
target_link_libraries(transfer PRIVATE transfer_engine)
