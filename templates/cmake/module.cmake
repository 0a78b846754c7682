# Made by `archflags emit cmake @fleet_comment@`. To change it, edit the fleet and run that again.
# It holds every target to @baseline@, and replaces -march=native wherever it is set.
# Use include(), or leave the project unedited: cmake -DCMAKE_PROJECT_INCLUDE=/path/to/this.cmake
function(_archflags_this_fleet)
  set(fleet @fleet@)
  set(baseline "@baseline@")
  set(tiers @tiers@)
  set(id @id@)
  set(msvc_steps @msvc_steps@)
  set(launcher_facts @launcher_facts@)
  set(guard_facts @guard_facts@)
  _archflags_hold()
endfunction()
