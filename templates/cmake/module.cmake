# Made by `archflags emit cmake @fleet_comment@`. To change it, edit the fleet and run that again.
# It holds every target to @baseline@, and replaces -march=native wherever it is set.
# Use include(), or leave the project unedited: cmake -DCMAKE_PROJECT_INCLUDE=/path/to/this.cmake

if(CMAKE_VERSION VERSION_LESS 3.18)
  message(FATAL_ERROR "archflags needs CMake 3.18 or later")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.18...4.0)

@functions@
function(_archflags_this_fleet)
  set(fleet @fleet@)
  set(baseline "@baseline@")
  set(tiers "@tiers@")
  set(id @id@)
  set(msvc_steps "@msvc_steps@")
  set(guard @guard@)
  set(tripwire @tripwire@)
  set(tripwire_header @tripwire_header@)
  set(rules @rules@)
  set(launcher @launcher@)
  _archflags_hold()
endfunction()

_archflags_this_fleet()
cmake_policy(POP)
