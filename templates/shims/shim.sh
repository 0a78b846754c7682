#!/bin/sh
# Made by archflags, for rules @id@. It runs a compiler through the fleet's launcher.
archflags_launcher=@launcher@
set -- @program@ "$@"
# shellcheck source=/dev/null
. "$archflags_launcher"
