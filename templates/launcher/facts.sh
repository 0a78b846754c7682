#!/bin/sh
# Made by archflags. Usage: archflags-launcher [ccache] COMPILER ARGUMENTS...
# Flags are split on purpose, every sh has -nt, and a fleet's patterns may overlap.
# shellcheck disable=SC2086,SC3013,SC2221,SC2222
id=@id@ fleet=@fleet@ target=@target@ tier=@tier@
allowed='@allowed@'
pick_flags() {
  case $family in
@steps@
  esac
}
who_lacks() {
  case $1 in
@hosts@
  esac
}
in_keep() { @keep@; }
in_drop() { @drop@; }
has_keep=@has_keep@
