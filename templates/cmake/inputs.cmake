# Configure again when one of these changes, or a pattern finds other captures.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS @files@)
foreach(pattern @patterns@)
  if(pattern MATCHES "^(.*)/\\*\\*/(.*)$")
    file(GLOB_RECURSE found CONFIGURE_DEPENDS "${CMAKE_MATCH_1}/${CMAKE_MATCH_2}")
  else()
    file(GLOB found CONFIGURE_DEPENDS "${pattern}")
  endif()
endforeach()
