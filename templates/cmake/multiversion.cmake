# archflags_multiversion(target SOURCES file... [FLEET file] [PRIVATE_TYPES name...] [STRICT])
#
# Compiles these sources once for each tier. They stay ordinary sources of the target, with all of
# its flags: a compiler launcher turns each one's compile into `archflags dispatch`.
function(archflags_multiversion target)
  cmake_parse_arguments(PARSE_ARGV 1 given STRICT FLEET "SOURCES;PRIVATE_TYPES")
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
  get_property(type TARGET ${target} PROPERTY TYPE)
  if(type MATCHES "^(INTERFACE_LIBRARY|UTILITY)$")
    message(FATAL_ERROR "archflags: ${target} compiles nothing, so nothing can be dispatched")
  endif()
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

  # A target has one launcher for each fleet. A source that is named twice goes to the first.
  string(MD5 mark "${target} ${fleet}")
  string(SUBSTRING "${mark}" 0 8 mark)
  get_property(known TARGET ${target} PROPERTY _ARCHFLAGS_DISPATCHED)
  list(REMOVE_DUPLICATES sources)
  list(REMOVE_ITEM sources "" ${known})
  list(TRANSFORM given_PRIVATE_TYPES PREPEND --private-type= OUTPUT_VARIABLE options)
  if(given_STRICT)
    list(APPEND options --strict)
  endif()
  set_property(TARGET ${target} APPEND PROPERTY _ARCHFLAGS_DISPATCHED ${sources})
  set_property(TARGET ${target} APPEND PROPERTY _ARCHFLAGS_MULTIVERSION ${mark})
  set_property(GLOBAL APPEND PROPERTY _ARCHFLAGS_SOURCES_${mark} ${sources})
  set_property(GLOBAL APPEND PROPERTY _ARCHFLAGS_OPTIONS_${mark} ${options})
  set_property(GLOBAL PROPERTY _ARCHFLAGS_FLEET_${mark} "${fleet}")
  # Without Python, fail here, where the message names the project's own line.
  _archflags_python(python)

  # The project may set a launcher or a source's properties after this call.
  get_property(waiting GLOBAL PROPERTY _ARCHFLAGS_MULTIVERSION)
  set_property(GLOBAL APPEND PROPERTY _ARCHFLAGS_MULTIVERSION ${target})
  if(NOT waiting AND CMAKE_VERSION VERSION_LESS 3.19)
    variable_watch(CMAKE_CURRENT_LIST_DIR _archflags_launch_multiversion)
  elseif(NOT waiting)
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
      CALL cmake_language DEFER CALL _archflags_launch_multiversion)
  endif()
endfunction()

# Sets `out` to the rest of the arguments as words of sh.
function(_archflags_sh_words out)
  set(words "")
  foreach(word IN LISTS ARGN)
    string(REPLACE "'" "'\\''" word "${word}")
    string(APPEND words " '${word}'")
  endforeach()
  set(${out} "${words}" PARENT_SCOPE)
endfunction()

# Sets group_C and group_CXX to the sources that share all their flags, so that one command can
# optimise them together, and `alone` to the others. Headers are passed over.
function(_archflags_group_sources target)
  foreach(list group_C group_CXX alone)
    set(${list} "")
  endforeach()
  foreach(source IN LISTS ARGN)
    set(about "${source}" TARGET_DIRECTORY ${target})
    get_source_file_property(language ${about} LANGUAGE)
    get_source_file_property(skipped ${about} HEADER_FILE_ONLY)
    if(NOT language AND source MATCHES "\\.(h|hh|hpp|hxx|h\\+\\+|H|inc|inl|ipp|tpp|txx|tcc)$")
      continue()
    elseif(skipped OR NOT language MATCHES "^(C|CXX|Fortran)$")
      message(FATAL_ERROR "archflags: archflags_multiversion(${target}) cannot dispatch ${source}: "
        "the project does not compile it as C, C++ or Fortran. "
        "Enable its language in project(), or add it with target_sources().")
    endif()
    set(list group_${language})
    foreach(property COMPILE_DEFINITIONS COMPILE_FLAGS COMPILE_OPTIONS INCLUDE_DIRECTORIES
        OBJECT_DEPENDS SKIP_PRECOMPILE_HEADERS)
      get_source_file_property(own ${about} ${property})
      if(own OR language STREQUAL "Fortran")
        set(list alone)
      endif()
    endforeach()
    list(APPEND ${list} "${source}")
  endforeach()
  if(ARGN AND "${group_C}${group_CXX}${alone}" STREQUAL "")
    message(FATAL_ERROR "archflags: archflags_multiversion(${target}) was given only headers. "
      "Name the sources that include them.")
  endif()
  foreach(list group_C group_CXX alone)
    set(${list} "${${list}}" PARENT_SCOPE)
  endforeach()
endfunction()

# Writes the launcher for one target and fleet, and sets `launcher` to its path.
function(_archflags_write_multiversion target mark)
  get_property(sources GLOBAL PROPERTY _ARCHFLAGS_SOURCES_${mark})
  get_property(options GLOBAL PROPERTY _ARCHFLAGS_OPTIONS_${mark})
  get_property(fleet GLOBAL PROPERTY _ARCHFLAGS_FLEET_${mark})
  _archflags_python(python)
  _archflags_group_sources(${target} ${sources})
  set(rules "")
  foreach(list group_C group_CXX alone)
    set(together "")
    if(NOT list STREQUAL "alone")
      list(TRANSFORM ${list} PREPEND --together= OUTPUT_VARIABLE together)
    endif()
    _archflags_sh_words(named ${${list}})
    _archflags_sh_words(command
      "${python}" -m archflags.dispatch.launch ${options} ${together} "${fleet}")
    if(named)
      string(APPEND rules "for named in${named}; do\n"
        "  [ \"$source\" -ef \"$named\" ] && exec${command} \"$@\"\ndone\n")
    endif()
  endforeach()

  get_property(folder GLOBAL PROPERTY ARCHFLAGS_FOLDER)
  set(launcher "${folder}/multiversion-${mark}" PARENT_SCOPE)
  _archflags_write("${folder}/multiversion-${mark}" "#!/bin/sh
# Made by archflags_multiversion(${target}): these sources are compiled once for each tier.
# Under `archflags wheel` or `build`, the whole build is for one tier already.
[ \"$ARCHFLAGS_TIER_LAUNCHER\" ] && exec \"$@\"
before= source=
for word do
  [ \"$before\" = -c ] && source=$word
  before=$word
done
# For Ninja, CMake preprocesses Fortran first. The result's first line names the source.
case $source in *-pp.*) [ -f \"$source\" ] && IFS= read -r line <\"$source\" &&
  case $line in '# '[01]' \"'*) line=\${line#*\\\"} source=\${line%\\\"*} ;; esac
esac
${rules}exec \"$@\"
")

  # Make rebuilds when a definition changes, but not when a launcher does.
  get_property(tiers GLOBAL PROPERTY ARCHFLAGS_TIERS)
  file(MD5 "${fleet}" contents)
  string(MD5 state "${sources} ${alone} ${options} ${tiers} ${contents}")
  string(SUBSTRING "${state}" 0 8 state)
  get_property(definitions TARGET ${target} PROPERTY COMPILE_DEFINITIONS)
  list(FILTER definitions EXCLUDE REGEX "^ARCHFLAGS_MULTIVERSION_${mark}")
  set_property(TARGET ${target} PROPERTY COMPILE_DEFINITIONS
    ${definitions} ARCHFLAGS_MULTIVERSION_${mark}_${state})
endfunction()

function(_archflags_launch_multiversion)
  get_property(targets GLOBAL PROPERTY _ARCHFLAGS_MULTIVERSION)
  list(REMOVE_DUPLICATES targets)
  foreach(target IN LISTS targets)
    get_property(marks TARGET ${target} PROPERTY _ARCHFLAGS_MULTIVERSION)
    list(REMOVE_DUPLICATES marks)
    set(ours "")
    foreach(mark IN LISTS marks)
      _archflags_write_multiversion(${target} ${mark})
      list(APPEND ours "${launcher}")
    endforeach()
    foreach(language C CXX Fortran)
      get_property(own TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER)
      list(REMOVE_ITEM own ${ours})
      set_property(TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER ${ours} ${own})
    endforeach()
  endforeach()
endfunction()
