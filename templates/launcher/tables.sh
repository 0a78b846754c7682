# The lines above describe one fleet, and all that follows is the same for every fleet.
#   $mark        the symbol that each object gets, by which later links and checks know it
#   $allowed     the features that code may use
#   pick_flags   sets $level and $extras for a compiler's $family and $version
#   who_lacks    sets $hosts to the start of a sentence about a feature
#   in_keep, in_drop   match a path that is relative to the fleet file, or absolute elsewhere
set -f
nl='
'
level_number=${mark#*_v} level_number=${level_number%_*}

# ---- Tables

# Each feature with its macro. Those by which people know a generation come first.
features='@features@'
# A -march name may enable these, which compilers never emit unasked and real parts often hide.
harmless='@harmless@'
# Each compiler family, the macro that marks it, and those that hold its version.
families='@families@'

since() { [ "$version" -ge "$1" ] && [ "$version" -lt "${2:-999999999}" ]; }

is_compiler_stem() {
  case $1 in
@stems@
    *) false ;;
  esac
}

# Sets $lacks to a feature outside $allowed that the flag enables. Fails for an unknown flag.
look_up() {
  case $1 in
@flags@
    *) case $features in *" ${1#-m}:"*) needs=${1#-m} ;; *) return 1 ;; esac ;;
  esac
  for lacks in $needs; do
    case $allowed in *" $lacks "*) ;; *) return 0 ;; esac
  done
  lacks=
}

# Sets $flag to GCC's flag for a feature of rustc.
from_rust() {
  case $1 in
@rust_features@
    *) flag=-m$1 ;;
  esac
}
