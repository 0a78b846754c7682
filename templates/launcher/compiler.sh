# ---- The compiler

is_compiler() {
  stem=${1##*/} stem=${stem%-posix} stem=${stem%-win32} stem=${stem%-new*} stem=${stem%-[0-9]*}
  stem=${stem%-cl}
  is_compiler_stem "${stem##*-}" && command -v "$1" >/dev/null
}

# Sets $position to the compiler's place among the words, after ccache and its like.
find_compiler() {
  position=0 named=yes guess=1 before='' options=
  for word do
    position=$((position + 1))
    case $word in
      -*) options=yes ;;
      *.o | *=*) ;;
      *)
        [ "$before" != -x ] && is_compiler "$word" && return
        [ "$options" ] || is_source "$word" || ! command -v "$word" >/dev/null || guess=$position
        ;;
    esac
    before=$word
    [ $position -lt 30 ] || break
  done
  position=$guess named=
}

# Sets $program to the absolute path of a command.
locate() {
  program=$1
  case $1 in
    */*) ;;
    *)
      IFS=:
      for folder in $PATH; do
        [ -f "${folder:-.}/$1" ] && [ -x "${folder:-.}/$1" ] && program=${folder:-.}/$1 && break
      done
      unset IFS
      ;;
  esac
  case $program in /*) ;; *) program=$PWD/$program ;; esac
}

# Sets $answer to what the command prints. That is remembered until the compiler changes, or one of
# the variables by which wrappers choose a compiler and its flags; and for one build at most.
recall() {
  note="$notes$program/$* $machine $zig$MPICH_CC$MPICH_CXX$MPICH_FC$OMPI_CC$OMPI_CXX$OMPI_FC"
  note="$note$OMPI_CFLAGS$OMPI_CXXFLAGS$OMPI_FCFLAGS$I_MPI_CC$I_MPI_CXX$I_MPI_FC$GCC_EXEC_PREFIX"
  note="$note$ICXCFG$ICPXCFG$IFXCFG${CCC_OVERRIDE_OPTIONS##*native.h/}"
  if [ -f "$note" ] && ! [ "$program" -nt "$note" ] && ! [ "$program" -ot "$note" ]; then
    read -r answer <"$note"
  elif answer=$("$@"); then
    {
      mkdir -p "${note%/*}" && echo "$answer" >"$note.$$" &&
        touch -r "$program" "$note.$$" && mv -f "$note.$$" "$note"
    } 2>/dev/null
  fi
}

ask() { ARCHFLAGS_FINAL=1 "$program" $zig $machine "$@" </dev/null 2>/dev/null; }

definitions() {
  case ${program##*/} in
    clang-cl*) ask "$@" -E -Xclang -dM -D__STDC__ /TC -- /dev/null ;;
    *) ask "$@" -E -dM -x c /dev/null ;;
  esac
}

macros() { definitions "$@" | awk '$1 == "#define" { printf " %s ", $2 }'; }

# Prints the first feature outside $allowed and the list $2 whose macro is in the list $1.
first_missing() {
  for entry in $features; do
    case $1 in *" ${entry#*:} "*) ;; *) continue ;; esac
    case $allowed$2 in *" ${entry%:*} "*) ;; *) echo "${entry%:*}" && return ;; esac
  done
  return 1
}

# Prints the family, the version as major * 10000 + minor * 100 + patch, and any missing
# feature that the compiler enables whatever -march says.
describe() {
  described=$(definitions | awk '
    BEGIN { count = split(ARGV[1], families); ARGC = 1 }
    $1 == "#define" { m[$2] = $3 }
    END {
      if (!("__STDC__" in m)) exit
      if (!("__x86_64__" in m)) { print "foreign"; exit }
      while (count && (parts = split(families[count], row, ":")) && !(row[2] in m)) count--
      if (!count || row[1] == "-") exit
      version = m[row[3]]
      if (parts > 3) version = version * 10000 + m[row[4]] * 100 + m[row[5]]
      else if (length(version) == 6) version = substr(version, 1, 4) "0" substr(version, 5, 1) "00"
      print row[1], version
    }' "$families")
  case $described/${program##*/} in
    foreign/* | nvhpc*) echo "$described" ;;
    /nv*) echo nvhpc 99999999 ;;
    /ifx*) echo icx 99999999 ;;
    /*)
      case $(ask -dumpmachine)/${program##*/} in
        x86_64*/*flang*) echo clang 99999999 ;;
        x86_64* | amd64* | -* | *" "*) echo unknown ;;
        *-*-*/*) echo foreign ;;
        *) echo unknown ;;
      esac
      ;;
    *) echo "$described" "$(first_missing "$(macros $lowest)")" ;;
  esac
}

identify() {
  [ -d "$host_compiler" ] && host_compiler=$host_compiler/gcc
  if [ "$nvcc" ]; then locate "${host_compiler:-${NVCC_CCBIN:-gcc}}"; else locate "$compiler"; fi
  lowest=-march=x86-64
  [ "$zig" ] && lowest=-march=x86_64
  recall describe
  set -- $answer
  family=$1 version=${2:-0} forced=$3
}

# Prints a missing feature, or a macro of an unknown one, that these flags enable.
enabled_by() {
  # The system's compiler answers for one that cannot print its macros.
  plain=$(macros $lowest $narrow)
  [ "$plain" ] || { program=cc zig='' lowest=-march=x86-64 && plain=$(macros $lowest $narrow); }
  [ "$plain" ] || { echo "unknown" && return; }
  [ "$zig" ] && set -- $(echo "$*" | sed 's/x86-64-/x86_64_/')
  enabled=$(macros $lowest "$@")
  # Flags that the compiler rejects are left for it to report.
  [ "$enabled" ] || return
  case $1 in -march=*) unasked=$harmless plain="$plain __RDPRU__" ;; *) unasked= ;; esac
  first_missing "$enabled" "$unasked" && return
  case $1 in -m*) ;; *) return ;; esac
  for macro in $enabled; do
    case " $plain $features" in *[\ :]"$macro "*) continue ;; esac
    case $macro in
      *[[:lower:]]* | *_MATH__ | *FLT* | *DBL* | *FLOAT* | __LONG_DOUBLE* | __ANDROID__) ;;
      __CRC32__ | __ABM__ | __MWAIT__ | __EVEX*__ | __AMX_TRANSPOSE__ | __INVPCID__ | __BIONIC__ | __UCLIBC__) ;;
      __*__) echo "$macro" && return ;;
    esac
  done
}
