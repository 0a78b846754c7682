  foreach(name @names@)
    _archflags_write("${folder}/${name}" @text@)
  endforeach()
