# Made by archflags' build hook, which names this file in the environment's CMAKE_TOOLCHAIN_FILE.
# It brings in the fleet's module, and makes include(ArchFlags) resolve.

# The cache serves a later configure that runs without the hook.
foreach(_archflags_name ARCHFLAGS_TOOLCHAIN ARCHFLAGS_MODULE ARCHFLAGS_CMAKE_DIR)
  if(DEFINED ENV{ARCHFLAGS_MODULE})
    set(${_archflags_name} "$ENV{${_archflags_name}}" CACHE INTERNAL "")
  endif()
endforeach()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ARCHFLAGS_TOOLCHAIN)

# The toolchain file that the environment named before.
if(ARCHFLAGS_TOOLCHAIN)
  include("${ARCHFLAGS_TOOLCHAIN}")
endif()

get_property(_archflags_in_check GLOBAL PROPERTY IN_TRY_COMPILE)
if(ARCHFLAGS_MODULE AND NOT _archflags_in_check)
  list(APPEND CMAKE_MODULE_PATH "${ARCHFLAGS_CMAKE_DIR}")
  foreach(_archflags_name CMAKE_PROJECT_INCLUDE "CMAKE_PROJECT_${PROJECT_NAME}_INCLUDE")
    if(NOT DEFINED "${_archflags_name}")
      set("${_archflags_name}" "${ARCHFLAGS_MODULE}")
    endif()
  endforeach()
endif()
