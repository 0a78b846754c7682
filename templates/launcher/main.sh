# ---- The rules

fail() {
  printf 'archflags: error: %s\n' "$1" >&2
  shift
  printf '  %s\n' "$@" >&2
  exit 1
}

# Tells the archflags that runs this build what was done: an action, its subject and the source.
record() {
  [ -z "$ARCHFLAGS_LOG" ] ||
    { printf '%s\t%s\t%s\n' "$1" "$2" "$3" >>"$ARCHFLAGS_LOG"; } 2>/dev/null
}

# Under ARCHFLAGS_VERBOSE, shows a line. A configure check gets none: that may count as a warning.
tell() {
  if [ "$ARCHFLAGS_LOG" ]; then record explain "$1" ""
  elif ! is_configure_check "$source"; then printf 'archflags: %s\n' "$1" >&2
  fi
}

# Shows a source, the flags that were taken out and those that were added.
explain() {
  [ "$verbose" ] && [ "$2$3" ] || return 0
  set -- "${1:-link}:" ${2:+removed} $2${2:+${3:+;}} ${3:+added} $3
  tell "$*"
}

# Sets $lacks for any flag, asking the compiler about those that the tables don't know.
judge() {
  look_up "$1" && return
  case $1 in -mno-*) lacks= && return ;; esac
  recall enabled_by "$1" $narrow
  lacks=$answer
}

# Sets $unwanted to the flags that enable a missing feature, and names one for the message.
find_unwanted() {
  unwanted=
  for flag in $march $switches; do
    judge "$flag"
    [ "$lacks" ] || continue
    [ "$unwanted" ] || culprit=$flag feature=$lacks
    unwanted="$unwanted $flag"
  done
  case $unwanted/$switches in ?*/*" -mno-"*) ;; *) return ;; esac
  # What -mno-avx2 leaves of other flags differs between compilers. Some features have no macro.
  for flag in $unwanted; do
    recall enabled_by "$flag" $narrow
    [ "$answer" ] || return
  done
  recall enabled_by $march $switches $narrow
  if [ "$answer" ]; then feature=$answer; else unwanted=; fi
}

# Sets $level and $extras, to no more than a launcher before this one has chosen.
choose_flags() {
  level='' extras='' tuning=
  pick_flags
  if [ -z "$level" ]; then
    record unable "$compiler" ""
    fail "$compiler cannot build $target" \
      "\`archflags resolve $fleet\` shows the compiler versions that can."
  fi
  # zig has its own spelling of the levels, and no generic tuning. Nor has clang-cl.
  [ "$zig" ] && level=-march=x86_64_v$level_number level=${level%_v1}
  case ${compiler##*/} in clang-cl*) level=${level% -mtune=*} ;; esac
  [ "$ARCHFLAGS_LEVEL" ] || return
  extras='' lower=$ARCHFLAGS_LEVEL
  for flag in $ARCHFLAGS_LEVEL; do
    classify "$flag" ''
    look_up "$flag" && [ "$lacks" ] && lower=$level
  done
  for extra in $ARCHFLAGS_EXTRAS; do
    classify "$extra" ''
    look_up "$flag" && [ -z "$lacks" ] && extras="$extras $extra"
  done
  level=$lower
}

# Sets $first to the flags that go before the project's own.
lead_with() {
  first='' added=0
  for flag do
    case $architectures in *" "*" "*) first="$first -Xarch_x86_64" added=$((added + 1)) ;; esac
    first="$first ${nvcc:+-Xcompiler=}$flag" added=$((added + 1))
  done
}

# Hands the command to the next fleet's launcher, or else runs it.
launch() {
  [ "$reporting" ] && exit
  if [ "$pending" ]; then
    export ARCHFLAGS_LAUNCHERS="${pending#*"$nl"}" ARCHFLAGS_ADDED=$added
    export ARCHFLAGS_LEVEL="$level" ARCHFLAGS_EXTRAS="$extras"
    pending=${pending%%"$nl"*}
    eval "exec \"\$pending\" $wrappers \"\$compiler\" $zig $first \"\$@\" $last"
  fi
  export ARCHFLAGS_FINAL=1
  [ "$verbose" ] && eval "set -- $wrappers \"\$compiler\" $zig $first \"\$@\" $last" &&
    tell "running $*" && exec "$@"
  eval "exec $wrappers \"\$compiler\" $zig $first \"\$@\" $last"
}

# Applies the rules. It returns if the arguments need no change but for $first and $last.
hold() {
  scan "$@"
  [ "$final" ] && pending= && return
  [ "$named$sources$native$reporting" ] || return
  case $architectures in '' | *x86_64*) ;; *) return ;; esac
  case $width in -m16 | -m32) narrow=$width ;; *) narrow= ;; esac
  identify
  # A program that has no compiler's name and does not answer as one may be nasm.
  case $family/$named$march$switches$reporting in foreign/* | unknown/) return ;; esac
  choose_flags
  [ "$reporting" ] && echo $level $extras && exit
  [ "$forced" ] && who_lacks "$forced" && fail "$compiler always enables $forced, which $hosts" \
    "Take the flag out of that wrapper or its configuration, or use the compiler itself."

  asked=$march source=${sources%%"$nl"*} action=
  # A check for Intel's flag must fail where it would have, or the project takes GCC for icx.
  case $family/$native in gcc/-x* | clang/-x*) is_configure_check "$source" && return ;; esac
  [ "$march" = -march=native ] && march=
  [ "$fast" ] && [ "$family" = icx ] && native=${native:--fast}
  find_unwanted
  [ "$unwanted" ] && decide
  # A tier replaces every -march, but one that a kept file needs.
  if [ "$tier" ] && [ "$action/$culprit" != "keep/$march" ]; then
    march=
    [ "$unwanted" ] && find_unwanted
    [ "$unwanted" ] || action=
  fi
  [ $stage/"$action" = text/refuse ] && action=text
  case $action in
    refuse) refuse ;;
    mixed) fail "$source: build.keep covers only some sources of this command, which has $culprit" \
      "Compile them one by one." ;;
    drop)
      [ "$culprit" = "$march" ] && march=
      [ "$sources" ] && record drop "$culprit" "$source"
      ;;
    configure) [ $stage = text ] || poison; record configure "$culprit" "$source" ;;
    keep) last="$last ${nvcc:+-Xcompiler=}-fno-lto"; record keep "$culprit" "$source" ;;
  esac
  # With Intel's -x, a program refuses to start on any other vendor's CPU.
  if [ -z "$intel" ]; then :
  elif [ "$intel_only" ] || [ "$family" != icx ] || [ "$action" = keep ]; then intel=
  else
    case "$unwanted -march=native " in *" $intel_flag "*) ;; *) last="$last $intel_flag" native=$intel ;; esac
  fi
  [ "$action" = drop ] || unwanted=
  if [ "$native" ] && ! is_configure_check "$source"; then record replace "$native" "$source"
  elif [ "$sources" ]; then record compile "$march" "$source"
  fi

  [ "$tier" ] && ! only_assembles && add_tier_flags "$@"
  [ "$zig" ] && tuning=${tuning#-mtune=generic}
  [ "$fast" ] && [ "$family" = icx ] && tuning="$tuning -ipo -O3 -static -fp-model=fast"
  if only_assembles || { [ "$narrow" ] && [ -z "$asked" ]; }; then :
  elif [ "$march" ]; then lead_with $extras $tuning
  elif [ "$sources$query$asked$zig$fast" ]; then lead_with $level $extras $tuning
  fi
  # A header that changes with the fleet gets into the depfile, so that Make and Ninja rebuild.
  case $output/${compiler##*/} in bazel-out/* | */clang-cl*) tracked=yes ;; esac
  [ "$depends" ] && [ -z "$tracked" ] && [ -f "$home/fleet.h" ] && takes_headers &&
    last="$last -include \"\$home/fleet.h\""
  [ $stage = -c ] && add_marks

  changed=${tier:+$needs_words}
  rewrite "$@" && changed=yes && eval "set -- $words"
  explain "$source" "$removed" "$first"
  [ "$action" = keep ] && [ -z "$ARCHFLAGS_KEPT" ] && compile_kept "$@"
  [ $stage = link ] && hold_link "$@"
  [ -z "$changed" ] || launch "$@"
}

# Leaves $mark in the object, with which it travels into archives and caches.
add_marks() {
  [ "$sources" ] && ! is_configure_check "$source" || return
  made=${source##*/} made=${output:-${made%.*}.o}
  case $made in /*) ;; *) made=$PWD/$made ;; esac
  case $language/$source in assembler* | /*.[sS] | /*.sx) record assembly "$made" "$source"; return ;; esac
  record object "$made" "$source"
  marks=$mark
  [ "$action" = keep ] && marks=$mark.kept
  [ -e /proc/cpuinfo ] && case $family$nvcc/${compiler##*/} in
    */clang-cl* | */flang* | */ifx*) ;;
    gcc/*) [ "$marked" = "$marks" ] || last="$last -Wa,-defsym,$marks=1" ;;
    gccyes/*) last="$last -Xcompiler=-Xassembler,-defsym=$marks=1" ;;
    # Clang's own assembler takes -defsym only in some versions.
    clang/* | icx/*) [ "$version" -lt 80000 ] || last="$last -Xclang -record-command-line -Xclang $marks" ;;
  esac
}

hold_link() {
  case " $*" in *.o" "* | *.o | *.a" "* | *.a | *" -l"*) ;; *) [ "$sources" ] || return ;; esac
  case " $* " in *" -r "* | *" -### "* | *" --version "* | *" -print-"*) return ;; esac
  output=${output:-a.out}
  [ -d "$home/links" ] && ! is_configure_check "${source:-/}" && [ "$action" != configure ] || return
  [ "$shared" ] && [ "$ARCHFLAGS_GUARD" ] && [ -z "$pending$tier$nvcc$narrow" ] && add_guard
  record_link "$@"
  [ "$ARCHFLAGS_LOG$tier" ] || link_and_check "$@"
}

# Under the Python hooks, a library that is loaded below the baseline says so.
add_guard() {
  guard=$notes$program/guard.o
  if ! [ -f "$guard" ]; then
    mkdir -p "${guard%/*}" && ask $lowest -O1 -fPIC -c -x c "$ARCHFLAGS_GUARD" -o "$guard.$$" &&
      mv -f "$guard.$$" "$guard" || return
  fi
  last="$last ${language:+-x none }\"\$guard\""
}

compile_kept() {
  export ARCHFLAGS_KEPT=1
  case $stage/$language/${compiler##*/}/$sources in
    text/* | -S/* | */c/* | */*-header/*) ;;
    */c++/* | */*++*/* | *.cc"$nl"* | *.cpp"$nl"* | *.cxx"$nl"* | *.c++"$nl"* | *.C"$nl"* | *.cu"$nl"*)
      if [ "$sources" = "$source$nl" ]; then
        [ $stage = link ] || seal "$@"
        case " $* " in *".o "* | *".a "*) ;; *) return ;; esac
      fi
      fail "$source: its inline functions would replace those of other files" \
        "Compile a C++ file under build.keep by itself, with -c."
      ;;
  esac
}

# Sets $rest to a search path without the folders of archflags' shims and tripwires.
without_ours() {
  rest=
  IFS=:
  for folder in $1; do
    case $folder in */archflags-shims-* | */archflags-tripwire) ;; *) rest=$rest:$folder ;; esac
  done
  unset IFS
  rest=${rest#:}
}

# Adds a launcher to those that see the command after this one.
add_pending() {
  case $1 in */rules-$id/archflags-launcher) return ;; esac
  case $nl$self$nl$pending in *"$nl$1$nl"*) ;; *) pending=$pending$1$nl ;; esac
}

# ---- Start

case ${1##*/}/$2 in
  go/* | conan/* | bazel/* | bazelisk/*) run_tool "$@" ;;
  zig/cc | zig/c++) ;;
  zig/*) run_tool "$@" ;;
esac
case $PATH in */archflags-shims-*) without_ours "$PATH" && PATH=$rest ;; esac
case $COMPILER_PATH in */archflags-tripwire*)
  without_ours "$COMPILER_PATH" && COMPILER_PATH=$rest && [ -z "$rest" ] && unset COMPILER_PATH
  without_ours "$CPATH" && CPATH=$rest && [ -z "$rest" ] && unset CPATH
esac
case $1 in --*) ;; *) [ "$ARCHFLAGS_FINAL" ] && exec "$@" ;; esac
[ -z "$tier" ] && [ "$ARCHFLAGS_TIER_LAUNCHER" ] && [ "$1" != --sum ] && exec "$ARCHFLAGS_TIER_LAUNCHER" "$@"

# A shim sources this file. An installed launcher has files beside it.
self=${archflags_launcher:-$0} home=${self%/*} root=$PWD
notes=${XDG_CACHE_HOME:-$HOME/.cache}/archflags/notes/$id
[ -f "$home/fleet-folder" ] && IFS= read -r root <"$home/fleet-folder" && notes=$home/notes/$id
[ "$ARCHFLAGS_LOG" ] && notes=$ARCHFLAGS_LOG.notes/$id
# shellcheck source=/dev/null
[ -f "$home/watch.sh" ] && . "$home/watch.sh"

case $1 in
  --sum) sum_inputs; exit ;;
  --check) check_folder; exit ;;
esac

# With --flags, print what the compiler would get: nothing if it builds for another target.
reporting=
[ "$1" = --flags ] && reporting=yes && shift
[ $# -gt 0 ] || fail "no compiler was given" "Usage: $0 [--flags] COMPILER ARGUMENTS..."

verbose=${ARCHFLAGS_VERBOSE#0} source='' output=''
pending='' wrappers='' first='' last='' added=0 level=$ARCHFLAGS_LEVEL extras=$ARCHFLAGS_EXTRAS
find_compiler "$@"
while [ $position -gt 1 ]; do
  # Other launchers move ahead of ccache, which must see the final flags.
  case $1 in
    */archflags-launcher) add_pending "$1" ;;
    */archflags-tier-launcher) [ "$tier" ] || pending=$1$nl$pending ;;
    *) eval "wrapper$position=\$1" && wrappers="$wrappers \"\$wrapper$position\"" ;;
  esac
  shift
  position=$((position - 1))
done
compiler=$1
nvcc='' zig=
case ${compiler##*/} in nvcc*) nvcc=yes ;; zig) zig=$2 && shift ;; esac
shift $((1 + ${ARCHFLAGS_ADDED:-0}))
if [ "$nvcc" ] && [ "$NVCC_PREPEND_FLAGS$NVCC_APPEND_FLAGS" ]; then
  set -- $NVCC_PREPEND_FLAGS "$@" $NVCC_APPEND_FLAGS
  unset NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS
fi
IFS=$nl
for other in $ARCHFLAGS_LAUNCHERS; do add_pending "$other"; done
unset IFS
[ "$tier" ] && pending=
case $pending in */archflags-tier-launcher"$nl"*) launch "$@" ;; esac

case ${compiler##*/}" $*" in
  rustc*) hold_rust "$@" ;;
  *" @"* | *" --options-file"* | *" -optf"*) flat=$(flatten "$@") || exit; eval "hold $flat" ;;
  *) hold "$@" ;;
esac
launch "$@"
