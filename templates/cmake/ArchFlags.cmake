# include(ArchFlags), then:
#
#   archflags_apply([FLEET fleet.yaml])
#
# holds every target to the fleet's baseline. It resolves the fleet now, and again whenever the
# fleet file or one of its captures changes.

include_guard(GLOBAL)
if(CMAKE_VERSION VERSION_LESS 3.18)
  message(FATAL_ERROR "archflags needs CMake 3.18 or later")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.18...4.0)

foreach(_archflags_part write python guard multiversion verify)
  include("${CMAKE_CURRENT_LIST_DIR}/${_archflags_part}.cmake")
endforeach()

function(archflags_apply)
  cmake_parse_arguments(PARSE_ARGV 0 given "" FLEET "")
  if(DEFINED given_UNPARSED_ARGUMENTS OR DEFINED given_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "archflags: write archflags_apply(FLEET path/to/fleet.yaml)")
  elseif(NOT DEFINED given_FLEET)
    set(given_FLEET fleet.yaml)
  endif()
  get_filename_component(fleet "${given_FLEET}" ABSOLUTE)
  set(module "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/archflags.cmake")
  _archflags_bridge(module "${fleet}" "${module}")
  include("${module}")
endfunction()

cmake_policy(POP)
