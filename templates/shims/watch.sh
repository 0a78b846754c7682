# Made by archflags. A build folder that outlives `archflags exec` still follows the fleet.
# shellcheck shell=sh disable=SC2154,SC3013
case $nl$ARCHFLAGS_LAUNCHERS$nl$ARCHFLAGS_WATCHED$nl in
  *"$nl$self$nl"*) ;;
  *)
    for watched in @watched@; do
      [ "$watched" -nt "$home/checked" ] || continue
      @refresh@ || fail "$watched changed after this build folder was configured" \
        "Run the build under \`archflags exec\` again."
      export ARCHFLAGS_WATCHED="$ARCHFLAGS_WATCHED$nl$self"
      exec "$self" "$@"
    done
    ;;
esac
