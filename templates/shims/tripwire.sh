#!/bin/sh
# Made by archflags. GCC runs this in place of its cc1 or collect2 when no launcher saw the command.
# shellcheck disable=SC2016
case ${0##*/}/$COLLECT_GCC_OPTIONS in
  collect2/*) ;;
  *"'-march=native'"*)
    echo 'archflags: error: @message@' >&2
    exit 1
    ;;
esac
if [ "${0##*/}" = collect2 ] && [ "$ARCHFLAGS_LOG" ]; then
  before=
  for word do
    [ "$before" = -o ] && printf 'unheld\t%s\t%s\n' "$PWD" "$word" >>"$ARCHFLAGS_LOG"
    before=$word
  done 2>/dev/null
fi
while case $COMPILER_PATH in */archflags-tripwire*) ;; *) false ;; esac do
  COMPILER_PATH=${COMPILER_PATH#*/archflags-tripwire} COMPILER_PATH=${COMPILER_PATH#:}
done
[ "$COMPILER_PATH" ] || unset COMPILER_PATH
exec "$(ARCHFLAGS_FINAL=1 "$COLLECT_GCC" -print-prog-name="${0##*/}")" "$@"
