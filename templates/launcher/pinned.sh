# Made by archflags. Usage: sh pinned.sh OUTPUT SOURCE COMPILER ARGUMENTS...
# Some libraries choose their alignment and allocator by the widest vector register. This runs a
# tier's compile with the values that their macros have at the baseline, in this very source.
# shellcheck shell=sh disable=SC2086
shift 2

baseline_macros() {
  skip=
  for word do
    shift
    case $skip/$word in
      yes/*) skip= ;;
      /-o | /--output | /-M[FTQJ]) skip=yes ;;
      /-o?* | /--output=* | /-M* | /-Wp,-M* | /-[cSEP] | /-fsyntax-only | /-save-temps*) ;;
      *) set -- "$@" "$word" ;;
    esac
  done
  "$@" @narrowing@ -w -E -dM 2>/dev/null
}

# A macro may stand for another, which the tier would expand differently.
pins=$(baseline_macros "$@" | awk -v pinned='@macros@' '
  $1 == "#define" { value[$2] = $3 }
  END {
    for (i = split(pinned, names); i > 0; i--) {
      for (word = names[i]; word in value && ++steps < 100; ) word = value[word]
      if (word ~ /^[0-9]+$/) printf " -D%s=%s", names[i], word
    }
  }')

[ "$pins" ] || exec "$@"
exec "$@" $pins -isystem "${0%/*}/pinned"
