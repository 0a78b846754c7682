# archflags_multiversion(target SOURCES file...)
#
# Compiles these sources once for each tier. They stay ordinary sources of the target, with all of
# its flags: a compiler launcher turns each one's compile into `archflags dispatch`.
function(archflags_multiversion target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" FLEET SOURCES)
  get_property(baseline GLOBAL PROPERTY ARCHFLAGS_BASELINE)
  if(NOT TARGET "${target}" OR NOT given_SOURCES OR DEFINED given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "archflags: write archflags_multiversion(target SOURCES file...), after the target is added")
  elseif(NOT baseline)
    message(FATAL_ERROR "archflags: call archflags_apply() before archflags_multiversion()")
  endif()
  set(sources "")
  foreach(source IN LISTS given_SOURCES)
    if(source MATCHES "\\$<")
      message(FATAL_ERROR "archflags: archflags_multiversion() takes no generator expression")
    endif()
    # As in CMake, a file that is not in the source folder is a generated one.
    get_filename_component(path "${source}" ABSOLUTE)
    get_filename_component(generated "${source}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
    get_property(is_generated SOURCE "${generated}" PROPERTY GENERATED)
    if(NOT EXISTS "${path}" AND (is_generated OR EXISTS "${generated}"))
      set(path "${generated}")
    endif()
    list(APPEND sources "${path}")
  endforeach()
  target_sources(${target} PRIVATE ${sources})
  get_property(active GLOBAL PROPERTY ARCHFLAGS_ACTIVE)
  if(NOT active)
    return()
  endif()

  get_property(fleet GLOBAL PROPERTY ARCHFLAGS_FLEET)
  if(DEFINED given_FLEET)
    get_filename_component(fleet "${given_FLEET}" ABSOLUTE)
  endif()
  if(NOT EXISTS "${fleet}")
    message(FATAL_ERROR "archflags: archflags_multiversion() cannot find the fleet file. "
      "Name it: archflags_multiversion(${target} FLEET path/to/fleet.yaml SOURCES ...)")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${fleet}")

  # The mark picks out this target's compiles of these sources, and changes with the tiers.
  get_property(tiers GLOBAL PROPERTY ARCHFLAGS_TIERS)
  file(MD5 "${fleet}" contents)
  string(MD5 mark "${target} ${tiers} ${contents}")
  string(SUBSTRING "${mark}" 0 8 mark)
  set_property(SOURCE ${sources} TARGET_DIRECTORY ${target}
    APPEND PROPERTY COMPILE_DEFINITIONS ARCHFLAGS_MULTIVERSION_${mark})
  set_property(SOURCE ${sources} TARGET_DIRECTORY ${target} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

  _archflags_python(python)
  string(REPLACE "'" "'\\''" python "${python}")
  string(REPLACE "'" "'\\''" fleet "${fleet}")
  get_property(folder GLOBAL PROPERTY ARCHFLAGS_FOLDER)
  set(launcher "${folder}/multiversion-${mark}")
  _archflags_write("${launcher}" "#!/bin/sh
# Made by archflags_multiversion(${target}): marked sources are compiled once for each tier.
# Under `archflags wheel`, the whole build is for one tier already.
[ \"$ARCHFLAGS_TIER_LAUNCHER\" ] || case \" $* \" in *' -DARCHFLAGS_MULTIVERSION_${mark} '*' -c '*)
  exec '${python}' -m archflags.dispatch.launch '${fleet}' \"$@\"
esac
exec \"$@\"
")
  set_property(TARGET ${target} APPEND PROPERTY _ARCHFLAGS_MULTIVERSION "${launcher}")
  _archflags_launch_multiversion(${target})
  if(NOT CMAKE_VERSION VERSION_LESS 3.19)
    # Once more at the end, in case the project sets a launcher after this call.
    cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
      CALL _archflags_launch_multiversion ${target})")
  endif()
endfunction()

function(_archflags_launch_multiversion target)
  get_property(ours TARGET ${target} PROPERTY _ARCHFLAGS_MULTIVERSION)
  list(REMOVE_DUPLICATES ours)
  foreach(property C_COMPILER_LAUNCHER CXX_COMPILER_LAUNCHER)
    get_property(own TARGET ${target} PROPERTY ${property})
    list(REMOVE_ITEM own ${ours})
    set_property(TARGET ${target} PROPERTY ${property} ${ours} ${own})
  endforeach()
endfunction()
