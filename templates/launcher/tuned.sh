# ---- The tuning file. Each distinct choice in it has a number, and 0 is the tier's default.

has_choices=@has_choices@ choice=0 optimising='' strips=

# Sees each option of the command that is not about the CPU.
notice_tuning() {
  case $1 in
    -O*) optimising=$1 ;;
    -s | -Wl,-[sS] | -Wl,--strip-*) strips=yes ;;
  esac
}

# Whether an option needs the compiler's own libraries, or names files after the output.
is_tied() {
  for word do
    case $word in
      -fopenmp* | -fsanitize=* | -fprofile-* | --coverage | -fplugin* | -fmodules*) return ;;
      -stdlib=* | -specs* | --sysroot* | -gsplit-dwarf | -save-temps*) return ;;
    esac
  done
  return 1
}

# Sets $choice for a listed source, and fails for another. The source "" stands for the others.
pick_choice() {
  case $family/$1 in
@choices@
    *) false ;;
  esac
}

# Sets $stand_in to the family, major version and programs of the choice's compiler, if it has one.
pick_stand_in() {
  case $choice in
@stand_ins@
    *) stand_in= ;;
  esac
}

# Sets $tuning, and $optimise for a recipe that replaces the project's -O.
pick_tuning() {
  case $choice/$family in
@tuning@
  esac
}

# A path that is listed from a folder further down counts, unless the fleet's folder has that file.
is_listed() {
  ending=$1
  until pick_choice "$ending"; do
    case $ending in */?*) ending=${ending#*/} ;; *) return 1 ;; esac
    case $1 in /*) ;; *) [ ! -f "$root/$ending" ] || return ;; esac
  done
}

is_compiled() {
  case $1 in *.[sS] | *.sx | *.h | *.hh | *.hpp | *.hxx | -) false ;; esac
}

# Sets $choice for the command's sources, and $differ if they need different ones.
find_choice() {
  IFS=$nl
  set -- $sources
  unset IFS
  common='' differ=
  for each do
    is_compiled "$each" || continue
    matches is_listed "$each" || pick_choice '' || choice=0
    [ "${common:=$choice}" = "$choice" ] || differ=yes
  done
  choice=${common:-0}
}

# Runs this launcher on another command, which starts with the compiler.
relaunch() {
  unset ARCHFLAGS_ADDED
  eval "exec \"\$self\" $wrappers \"\$@\""
}

is_among_sources() { case $nl$sources in *"$nl$1$nl"*) ;; *) false ;; esac; }

# Compiles the source $1 to the object $2, or to its usual one, with the command's other options.
compile_alone() (
  only=$1 object=$2 before=
  shift 2
  for word do
    shift
    case $before$word in
      -X*) set -- "$@" "$word" ;;
      -o* | -c | [!-]*.[oa] | [!-]*.so | [!-]*.so.[0-9]*) ;;
      *) is_among_sources "$word" || set -- "$@" "$word" ;;
    esac
    case $word in -o | -X*) before=$word ;; *) before= ;; esac
  done
  [ "$family" = gcc ] || set -- "$@" -Qunused-arguments
  relaunch "$compiler" $zig "$@" -c "$only" ${object:+-o "$object"}
)

# Compiles each source by itself, then does what is left of the command with their objects.
split_command() {
  stem=${output:-a.out}.archflags count=0 left=
  trap 'while [ $count -gt 0 ]; do rm -f -- "$stem$count.o"; count=$((count - 1)); done' EXIT
  trap 'exit 1' HUP INT TERM
  rest_of_command='' index=0
  for word do
    index=$((index + 1))
    if ! is_among_sources "$word" || ! is_compiled "$word"; then
      is_among_sources "$word" && left=yes
      rest_of_command="$rest_of_command \"\${$index}\""
    elif [ $stage = link ]; then
      count=$((count + 1)) left=yes
      compile_alone "$word" "$stem$count.o" "$@" || exit
      rest_of_command="$rest_of_command \"\${stem}$count.o\""
    else
      compile_alone "$word" '' "$@" || exit
    fi
  done
  [ -z "$left" ] || (eval "relaunch \"\$compiler\" $zig $rest_of_command")
  exit
}

# Sets $program to the compiler that $stand_in describes, as the driver for $1: c or c++.
find_stand_in() {
  set -- $stand_in "$1"
  [ "$5" = c ] && driver=$3 || driver=$4
  for candidate in "$driver-$2" "$driver"; do
    command -v "$candidate" >/dev/null || continue
    locate "$candidate"
    recall describe
    case ${answer% } in "$1 $2"[0-9][0-9][0-9][0-9]) return ;; esac
  done
  message="$source: the tuning file asks for $driver-$2, which is not on PATH, so the defaults apply"
  record notice "$message" "$source"
  printf 'archflags: %s\n' "$message" >&2
  return 1
}

# Hands the command to the choice's compiler. It returns if the project's must keep it: a wrapper
# such as mpicc or musl-gcc brings headers of its own.
use_stand_in() {
  takes_headers && ! is_tied "$@" || return
  name=${compiler##*/} name=${name#x86_64-*linux-gnu-}
  case ${name%-[0-9]*}/$source in
    *.cu) return ;;
    cc/* | gcc/* | clang/*) find_stand_in c || return ;;
    c++/* | g++/* | clang++/*) find_stand_in c++ || return ;;
    *) return ;;
  esac
  # Each compiler has its own warnings, inner options and format for link-time optimisation.
  before=
  for word do
    shift
    case $before$word in
      -Xclang?* | -mllvm?*) before= ;;
      -Xclang | -mllvm) before=$word ;;
      -Wa,-defsym,*archflags*) ;;
      -W[lap],*) set -- "$@" "$word" ;;
      -W* | -flto* | -f*fat-lto-objects | -fuse-linker-plugin | -fwhole-program-vtables) ;;
      *) set -- "$@" "$word" ;;
    esac
  done
  export ARCHFLAGS_CHOICE=$choice
  relaunch "$program" "$@" -w
}

# Sets $choice for this command, or runs it in another way and exits.
follow_choice() {
  [ "$ARCHFLAGS_CHOICE" ] && choice=$ARCHFLAGS_CHOICE && unset ARCHFLAGS_CHOICE && return
  [ "$has_choices" ] && [ -z "$nvcc" ] && [ "$action" != keep ] && ! is_configure_check "$source" || return
  find_choice
  pick_stand_in
  if [ "$differ" ] || { [ "$stand_in" ] && [ "$stage$sources" != "-c$source$nl" ]; }; then
    case $stage/$language/$depends in
      -c//*) split_command "$@" ;;
      link//) is_tied "$@" || split_command "$@" ;;
    esac
    choice=0
  elif [ "$stand_in" ]; then
    use_stand_in "$@"
    choice=0
  fi
}

relaunch_unstripped() {
  for word do
    shift
    case $word in -s | -Wl,-[sS] | -Wl,--strip-*) ;; *) set -- "$@" "$word" ;; esac
  done
  relaunch "$compiler" $zig "$@"
}

# For `archflags tune`: name the sources, leave a trail to them in the code, and make the builds
# that the tiers are compared with.
add_trial_flags() {
  [ "$sources" ] && [ -z "$nvcc" ] && [ $stage != text ] && ! is_configure_check "$source" || return
  IFS=$nl
  set -- $sources
  unset IFS
  for each do
    case $each in /*) ;; *) each=$PWD/$each ;; esac
    record trial "$family $version" "$each"
  done
  case $family/$source in
    # addr2line 2.40 misreads the DWARF 5 of link-time optimisation.
    gcc/*) last="$last -gdwarf-4 -g1" ;;
    *.[fF] | *.[fF][0-9][0-9] | nvhpc/* | unknown/*) ;;
    *) last="$last -g1 -gdwarf-aranges" ;;
  esac
  case $ARCHFLAGS_TRIAL in
    fused) waived=yes last="$last -ffp-contract=fast" ;;
    native) waived=yes tuning='' last="$last -march=native -mtune=native" && unset CCC_OVERRIDE_OPTIONS ;;
  esac
}

# Sets $tuning, and adds to $last.
add_speed_flags() {
  optimise=
  [ "$ARCHFLAGS_TRIAL" ] && [ "$strips" ] && relaunch_unstripped "$@"
  follow_choice "$@"
  pick_tuning
  # Clang warns of flags that a link has no use for.
  [ "$sources" ] || [ "$family" != clang ] || tuning=
  # A source at -O0 may depend on it, and a later -O would cancel -Ofast's other effects.
  case $optimising in -O0 | -Og | -Ofast) ;; *) last="$last $optimise" ;; esac
  [ -z "$ARCHFLAGS_TRIAL" ] || add_trial_flags
}
