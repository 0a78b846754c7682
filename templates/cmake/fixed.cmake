# ---- All that follows is the same for every fleet.

if(CMAKE_VERSION VERSION_LESS 3.18)
  message(FATAL_ERROR "archflags needs CMake 3.18 or later")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.18...4.0)

@functions@
# Writes the compiler launcher and the files that go with it.
function(_archflags_unpack folder)
@files@
  set(launcher @launcher@)
  _archflags_write("${folder}/archflags-launcher" "${launcher_facts}\n${launcher}")
  set(rules @rules@)
  string(REPLACE "'" "'\\''" quoted "${folder}")
  _archflags_write("${folder}/rules.sh" "archflags_home='${quoted}'\n${rules}")
endfunction()

# Keeps the guard's C source for archflags_guard().
function(_archflags_keep_guard)
  set(guard @guard@)
  string(CONFIGURE "${guard}" guard @ONLY)
  set_property(GLOBAL PROPERTY _ARCHFLAGS_GUARD "${guard}")
endfunction()

_archflags_this_fleet()
cmake_policy(POP)
