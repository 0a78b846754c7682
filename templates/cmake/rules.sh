# Each custom command reads this, so that the builds that it starts follow the fleet too.
ARCHFLAGS_LAUNCHERS="$archflags_folder/archflags-launcher
$ARCHFLAGS_LAUNCHERS"
for archflags_name in @launcher_variables@; do
  eval "export $archflags_name=\"\$archflags_folder/archflags-launcher\${$archflags_name:+;\$$archflags_name}\""
done
for archflags_name in @search_paths@; do
  eval "export $archflags_name=\"\$archflags_folder/archflags-tripwire\${$archflags_name:+:\$$archflags_name}\""
done
export ARCHFLAGS_LAUNCHERS CCC_OVERRIDE_OPTIONS='@clang_edit@ '"$CCC_OVERRIDE_OPTIONS"
