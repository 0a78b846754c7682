# Made by archflags. A build folder that outlives `archflags exec` still follows the fleet.
# shellcheck shell=sh disable=SC2154,SC3013
case $nl$ARCHFLAGS_LAUNCHERS$nl$ARCHFLAGS_WATCHED$nl in
  *"$nl$self$nl"*) ;;
  *)
    stamp=0
    for watched in @watched@; do
      stamp=$((stamp + 1))
      [ "$watched" -nt "$home/dates/$stamp" ] ||
        { [ "$watched" -ot "$home/dates/$stamp" ] && [ -e "$watched" ]; } || continue
      @refresh@ || fail "$watched changed after this build folder was configured" \
        "Run the build under \`archflags exec\` again."
      export ARCHFLAGS_WATCHED="$ARCHFLAGS_WATCHED$nl$self"
      exec "$self" "$@"
    done
    ;;
esac
