# ---- This launcher builds a dispatch tier

waived=
notice_waiver() { case $1 in @waivers@) waived=yes ;; esac; }

pick_tuning() {
  case $family in
@tuning@
  esac
}

# Sets $tuning, and adds to $last. Every tier must round as the baseline does.
add_tier_flags() {
  pick_tuning
  if [ -z "$waived" ] && [ "$family" != nvhpc ]; then
    tuning="$tuning @same_answers@"
  fi

  case $family$nvcc/$((version / 10000)) in
    gcc/[0-7] | clang/[0-9]) ;;
    gcc/* | clang/*) map_paths -ffile-prefix-map ;;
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
