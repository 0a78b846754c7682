# Made by archflags for ARCHFLAGS_FLEET=off. The module's functions then leave the targets alone.
set_property(GLOBAL PROPERTY ARCHFLAGS_BASELINE none)
message(STATUS "archflags: ARCHFLAGS_FLEET is off, so the build is left alone")
