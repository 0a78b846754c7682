#!/bin/sh
# Made by archflags. Usage: archflags-launcher [ccache] COMPILER ARGUMENTS...
# Flags are split on purpose, every sh has -nt, patterns may overlap, and eval calls functions.
# shellcheck disable=SC2015,SC2046,SC2086,SC2221,SC2222,SC2317,SC3013
id=@id@ fleet=@fleet@ target=@target@ tier=@tier@
mark=@mark@ intel_only=@intel_only@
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
@tuned@