#!/bin/sh
# Made by archflags. It stands in for strip while tuning, since the profile needs debug information.
case " $*" in *" -o"*) PATH=${PATH#*"${0%/*}":} exec strip "$@" ;; esac
