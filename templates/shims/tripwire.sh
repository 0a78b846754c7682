#!/bin/sh
# Made by archflags. GCC runs this in place of its cc1 when no launcher saw the command.
# shellcheck disable=SC2016
case $COLLECT_GCC_OPTIONS in
  *"'-march=native'"*)
    echo 'archflags: error: @message@' >&2
    exit 1
    ;;
esac
while case $COMPILER_PATH in */archflags-tripwire*) ;; *) false ;; esac do
  COMPILER_PATH=${COMPILER_PATH#*/archflags-tripwire} COMPILER_PATH=${COMPILER_PATH#:}
done
[ "$COMPILER_PATH" ] || unset COMPILER_PATH
exec "$(ARCHFLAGS_FINAL=1 "$COLLECT_GCC" -print-prog-name="${0##*/}")" "$@"
