# Made by archflags. It resolves the fleet at each configure, so that a later build follows it too.
get_property(_archflags_applied GLOBAL PROPERTY _ARCHFLAGS_APPLIED_@id@)
set_property(GLOBAL PROPERTY _ARCHFLAGS_APPLIED_@id@ TRUE)
if(_archflags_applied)
  return()
endif()

set(_archflags_fleet @fleet@)
set(_archflags_python @python@)
set(_archflags_functions @functions@)
if(EXISTS "${_archflags_python}" AND EXISTS "${_archflags_functions}")
  set_property(GLOBAL PROPERTY _ARCHFLAGS_PYTHON "${_archflags_python}")
  include("${_archflags_functions}")
  archflags_apply(FLEET "${_archflags_fleet}")
elseif("${_archflags_fleet}" IS_NEWER_THAN "${CMAKE_CURRENT_LIST_DIR}/resolved.cmake")
  message(FATAL_ERROR "archflags: the fleet has changed, and the archflags of this build is gone. "
    "Install the project again.")
else()
  # An isolated build takes its archflags along when it ends.
  include("${CMAKE_CURRENT_LIST_DIR}/resolved.cmake")
endif()
