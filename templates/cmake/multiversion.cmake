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
    if(NOT EXISTS "${path}")
      get_filename_component(path "${source}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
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
  set_property(SOURCE ${sources} TARGET_DIRECTORY ${target} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

  # Make rebuilds when a definition changes, but not when a launcher does.
  get_property(tiers GLOBAL PROPERTY ARCHFLAGS_TIERS)
  file(MD5 "${fleet}" contents)
  string(MD5 mark "${target} ${sources} ${tiers} ${contents}")
  string(SUBSTRING "${mark}" 0 8 mark)
  set_property(TARGET ${target} APPEND PROPERTY COMPILE_DEFINITIONS ARCHFLAGS_MULTIVERSION_${mark})

  _archflags_python(python)
  foreach(text python fleet sources)
    string(REPLACE "'" "'\\''" ${text} "${${text}}")
  endforeach()
  list(JOIN sources "' \\\n    '" sources)
  get_property(folder GLOBAL PROPERTY ARCHFLAGS_FOLDER)
  set(launcher "${folder}/multiversion-${mark}")
  _archflags_write("${launcher}" "#!/bin/sh
# Made by archflags_multiversion(${target}): these sources are compiled once for each tier.
# Under `archflags wheel`, the whole build is for one tier already.
[ \"$ARCHFLAGS_TIER_LAUNCHER\" ] && exec \"$@\"
before=
for word do
  [ \"$before\" = -c ] && for source in \\
    '${sources}'
  do
    [ \"$word\" -ef \"$source\" ] && exec '${python}' -m archflags.dispatch.launch '${fleet}' \"$@\"
  done
  before=$word
done
exec \"$@\"
")
  set_property(TARGET ${target} APPEND PROPERTY _ARCHFLAGS_MULTIVERSION "${launcher}")

  # The project may set a launcher of its own after this call.
  get_property(waiting GLOBAL PROPERTY _ARCHFLAGS_MULTIVERSION)
  set_property(GLOBAL APPEND PROPERTY _ARCHFLAGS_MULTIVERSION ${target})
  if(NOT waiting AND CMAKE_VERSION VERSION_LESS 3.19)
    variable_watch(CMAKE_CURRENT_LIST_DIR _archflags_launch_multiversion)
  elseif(NOT waiting)
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
      CALL cmake_language DEFER CALL _archflags_launch_multiversion)
  endif()
endfunction()

function(_archflags_launch_multiversion)
  get_property(targets GLOBAL PROPERTY _ARCHFLAGS_MULTIVERSION)
  foreach(target IN LISTS targets)
    get_property(ours TARGET ${target} PROPERTY _ARCHFLAGS_MULTIVERSION)
    list(REMOVE_DUPLICATES ours)
    foreach(property C_COMPILER_LAUNCHER CXX_COMPILER_LAUNCHER)
      get_property(own TARGET ${target} PROPERTY ${property})
      list(REMOVE_ITEM own ${ours})
      set_property(TARGET ${target} PROPERTY ${property} ${ours} ${own})
    endforeach()
  endforeach()
endfunction()
