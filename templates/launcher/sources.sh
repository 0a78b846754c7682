# ---- What a source may do with a flag that a host lacks

# Whether a source is a configure check. Those of a setup.py have the names that `tempfile` gives.
is_configure_check() {
  case $PWD/$output in */cmTC_[0-9a-f]* | *//dev/null) return ;; esac
  case $PWD/$1 in
@configure_checks@
    */tmp????????.c | */tmp????????.cpp) scratch=${TMPDIR:-/tmp} && [ "${1%/*}" = "${scratch%/}" ] ;;
    *) false ;;
  esac
}

# Clang warns of flags that it has no use for.
only_assembles() {
  [ "$language" = assembler ] || [ "$language$sources" = "${source%.s}.s$nl" ]
}

takes_headers() {
  case $source in *.[cC] | *.cc | *.cpp | *.cxx | *.c++ | *.cu) ;; *) return 1 ;; esac
  ! is_configure_check "$source"
}

# Whether a pattern list ($1) holds a source, by the path as typed or as links resolve it.
# Leaves the path that patterns see in $path.
matches() {
  case $2 in /*) folder=${2%/*}/ ;; */*) folder=./${2%/*} ;; *) folder=. ;; esac
  for way in -P -L; do
    path=$(cd $way "$folder" 2>/dev/null && pwd) || path=$folder
    path=${path%/}/${2##*/} path=${path#"${root%/}"/}
    "$1" "$path" && return
  done
  return 1
}

# Sets $action to configure, keep, drop or refuse; or to mixed if the sources of the command differ.
decide() {
  action=
  IFS=$nl
  set -- $sources
  unset IFS
  for source do
    if is_configure_check "$source"; then
      own=configure
      # Meson runs its sanity check, and without build.keep no file could use what a check finds.
      case $source in *sanity*check*) own=drop ;; esac
      [ "$has_keep" ] || ! matches in_drop "$source" || own=drop
    elif [ "$ARCHFLAGS_KEPT" ] || matches in_keep "$source"; then own=keep
    elif matches in_drop "$source"; then own=drop
    else own=refuse
    fi
    [ $own = refuse ] && action=refuse && return
    [ "${action:=$own}" = $own ] || { action=mixed && return; }
  done
  # A link needs no such flag: under LTO each function keeps the flags of its own compile.
  [ "$action" ] || if is_configure_check /; then action=configure; else action=drop; fi
}

refuse() {
  case $path in /*) pattern=${path##*/} ;; *) pattern=$path ;; esac
  [ "$culprit" = "$march" ] && case $march_word in [-/]*) culprit=$march_word ;; esac
  hosts=
  case $features in *" $feature:"*) who_lacks "$feature" ;; esac
  if [ "$hosts" ]; then cause="$culprit needs $feature, which $hosts"
  else cause="$culprit enables instructions that no host of $fleet is known to have ($feature)"
  fi
  record refuse "$culprit" "$pattern"
  fail "$source: $cause" \
    "If its code runs only after a check of the CPU, list it under build.keep in $fleet:" \
    "  build: {keep: [\"$pattern\"]}" \
    "To compile it without the flag, list it under build.drop."
}

# Sets $last to flags that make a configure check die when it starts, as it would on some host.
poison() {
  case $sources in
    '' | *.[fF]"$nl" | *.[fF][0-9][0-9]"$nl") [ $stage = link ] && last="$last -Xlinker --entry=0" ;;
    *.[sS]"$nl") ;;
    *)
      [ -f "$notes/trap.h" ] || {
        mkdir -p "$notes" && printf '%s\n' '#pragma once' '#pragma GCC system_header' \
          '__attribute__((constructor)) static void archflags_trap(void) { __builtin_trap(); }' \
          >"$notes/trap.$$" && mv -f "$notes/trap.$$" "$notes/trap.h"
      } || exit
      last="$last -include \"\$notes/trap.h\""
      ;;
  esac
}
