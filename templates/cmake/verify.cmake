# archflags_verify([FLEET file] [TIMEOUT seconds] [CTEST_OPTIONS option...])
#
# Adds the target archflags-verify, which builds the project and runs its CTest tests as each kind
# of host. Everything that ctest starts stays emulated, so tests of any kind need no change.
function(archflags_verify)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "FLEET;TIMEOUT" "CTEST_OPTIONS")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR
      "Usage: archflags_verify([FLEET file] [TIMEOUT seconds] [CTEST_OPTIONS option...])")
  endif()
  if(NOT arg_FLEET)
    get_property(arg_FLEET GLOBAL PROPERTY ARCHFLAGS_FLEET)
  endif()
  if(NOT arg_FLEET)
    message(FATAL_ERROR "archflags_verify: no fleet file is known. Add FLEET path/to/fleet.yaml.")
  endif()
  get_filename_component(fleet "${arg_FLEET}" ABSOLUTE)
  set(options --jobs 1)  # All runs share the build folder.
  if(DEFINED arg_TIMEOUT)
    list(APPEND options --timeout "${arg_TIMEOUT}")
  endif()
  _archflags_python(python)
  add_custom_target(archflags-verify
    COMMAND "${python}" -m archflags verify "${fleet}" ${options} --
            "${CMAKE_CTEST_COMMAND}" --output-on-failure --no-tests=error
            "--build-config" "$<IF:$<BOOL:$<CONFIG>>,$<CONFIG>,None>" ${arg_CTEST_OPTIONS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
    USES_TERMINAL VERBATIM)
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.19)
    cmake_language(DEFER CALL _archflags_verify_after_building .)
  else()
    _archflags_verify_after_building(.)
  endif()
endfunction()

# A target cannot depend on `all`, and a pass on stale programs would mislead.
function(_archflags_verify_after_building folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(excluded "${target}" EXCLUDE_FROM_ALL)
    get_target_property(type "${target}" TYPE)
    if(NOT excluded AND NOT type STREQUAL "INTERFACE_LIBRARY")
      add_dependencies(archflags-verify "${target}")
    endif()
  endforeach()
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    get_directory_property(excluded DIRECTORY "${child}" EXCLUDE_FROM_ALL)
    if(NOT excluded)
      _archflags_verify_after_building("${child}")
    endif()
  endforeach()
endfunction()
