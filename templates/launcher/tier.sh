# ---- This launcher builds a dispatch tier

waived='' precise='' profiled='' debugged='' shareable='' whole_program='' needs_words=

# Sees each option of the command that is not about the CPU.
notice_waiver() {
  notice_tuning "$1"
  case $1 in
    @waivers@) waived=yes ;;
    -fprofile-use* | -fprofile-instr-use* | -fbranch-probabilities) profiled=yes ;;
    -fp-model* | -ffp-model=precise) precise=yes ;;
    -flto*) whole_program=yes ;;
    -fPIC | -fpic) shareable=yes ;;
    -g0) debugged= ;;
    -g | -g[1-3] | -ggdb* | -gdwarf* | -gline-*) debugged=yes ;;
  esac
}

pick_same_answers() {
  case $family in
@same_answers@
  esac
}

# Sets $tuning, and adds to $last and $wrappers. Every tier must round as the baseline does.
add_tier_flags() {
  same=
  add_speed_flags "$@"
  [ "$waived" ] || pick_same_answers
  tuning="$tuning $same"
  # The precise model allows FMA again. Clang 18 renamed its warning about our saying otherwise.
  [ "$precise" ] && [ "$same" ] && last="$last -ffp-contract=off -Wno-unknown-warning-option" &&
    last="$last -Wno-overriding-option -Wno-overriding-t-option"
  # A program can log its own tier by this macro.
  [ "$sources" ] && ! is_configure_check "$source" && last="$last \"-DARCHFLAGS_TIER_NAME=\\\"\$target\\\"\""
  [ -z "$nvcc" ] && [ "$family" != nvhpc ] || return 0

  case $family/$((version / 10000)) in
    gcc/[0-7] | clang/[0-9]) ;;
    gcc/* | clang/*) map_paths -ffile-prefix-map ;;
  esac
  is_configure_check "$source" && return
  # A profile comes from one tier. Where another's source differs, that code is built without it.
  case $profiled/$family in
    yes/gcc) last="$last -Wno-missing-profile -Wno-coverage-mismatch" ;;
    yes/*) last="$last -Wno-profile-instr-out-of-date -Wno-profile-instr-unprofiled -Wno-backend-plugin" ;;
  esac
  [ "$ARCHFLAGS_TYPES" ] && [ "$sources" ] && describe_types
  # Both scripts run the command more than once, and standard input can be read only once.
  case $nl$sources in *"$nl-$nl"*) return ;; esac
  # Any link may make code, since GCC optimises LTO objects without being asked.
  case $family/$((version / 10000))/$waived/$stage in
    gcc/12//-c | gcc/12//link) [ "$sources$whole_program$output" ] && run_through unfused.sh ;;
  esac
  # pinned.sh edits the command, so it needs the words of response files in their place.
  [ "$action" != keep ] && compiles_cxx && run_through pinned.sh && needs_words=yes
}

compiles_cxx() {
  case $language/${compiler##*/}/$sources in
    c/* | c-header/* | */) false ;;
    c++* | */*++*/* | */icpx/*) ;;
    *.cc"$nl"* | *.cpp"$nl"* | *.cxx"$nl"* | *.c++"$nl"* | *.cp"$nl"* | *.C"$nl"* | *.CPP"$nl"*) ;;
    *) false ;;
  esac
}

# Has a script beside this launcher run the command. It is empty for a tier that has no use for it.
run_through() {
  [ -s "$home/$1" ] && wrappers="/bin/sh \"\$home/$1\" \"\$output\" \"\$source\" $wrappers"
}

# Asks for debug information that is complete enough to compare the tiers' types by: for every
# source if $ARCHFLAGS_TYPES is `all`, and else for those that may go into a shared library.
describe_types() {
  [ "$shareable" ] || [ "$ARCHFLAGS_TYPES" = all ] || return 0
  case $source in *.[sS] | *.sx) return ;; esac
  if [ "$debugged" ]; then record types own "$source"; else record types added "$source"; fi
  [ "$debugged/$family" = /gcc ] && last="$last -fno-var-tracking"
  case $family/$source in
    gcc/*.[fF] | gcc/*.[fF][0-9][0-9] | gcc/*.for | gcc/*.FOR | gcc/*.ftn | gcc/*.fpp) last="$last -g2" ;;
    *.[fF] | *.[fF][0-9][0-9]) last="$last -g" ;;
    gcc/*)
      last="$last -g2 -gno-split-dwarf -fno-debug-types-section"
      compiles_cxx && last="$last -femit-class-debug-always"
      ;;
    *) last="$last -g2 -gno-split-dwarf -fno-debug-types-section -fstandalone-debug" ;;
  esac
}

# Adds the option $1 to $last for each OLD=NEW line that keeps a scratch folder out of the code.
map_paths() {
  option=$1
  IFS=$nl
  set -- $ARCHFLAGS_PATH_MAP
  unset IFS
  while [ $# -gt 0 ]; do
    eval "map$#=\$1"
    last="$last \"$option=\$map$#\""
    shift
  done
}
