#!/bin/sh
# Made by archflags from @fleet_comment@. Usage: archflags-launcher [ccache] COMPILER ARGUMENTS...
# It holds one compiler command to @target@.
# Flags are split on purpose, every sh has -nt, and a fleet's patterns may overlap.
# shellcheck disable=SC2086,SC3013,SC2221,SC2222
set -f
id=@id@
fleet=@fleet@
target=@target@
tier=@tier@
nl='
'

# Features that code may not use, each with its macro; and the macros of those that it may.
missing='@missing@'
present='@present@'

# Sets $level and $extras for $family and $version.
pick_flags() {
  case $family in
@steps@
  esac
}

# Sets $lacks to a missing feature that the flag enables, if any. Fails for an unknown flag.
look_up() {
  case $1 in
@flags@
    *) return 1 ;;
  esac
}

who_lacks() {
  case $1 in
@hosts@
    *) hosts= ;;
  esac
}

# These take a path that is relative to the fleet file, or absolute if it lies elsewhere.
in_keep() { @keep@; }
in_drop() { @drop@; }
has_keep=@has_keep@

is_compiler_stem() { case $1 in @stems@) ;; *) false ;; esac; }
