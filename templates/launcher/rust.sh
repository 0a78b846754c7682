# ---- rustc
# It takes the last -Ctarget-cpu, so ours goes last, wherever Cargo found the project's flags.

# Cargo rebuilds when `rustc -vV` prints something new, so that output carries the rules' id.
report_rust_version() {
  described=$(launch "$@") || exit
  printf '%s\n' "$described" | sed "s/^binary: .*/& archflags-$id/"
  exit
}

scan_rust() {
  for word do
    case $option/$word in
      --target/*) machine=$word ;;
      */--target=*) machine=${word#*=} ;;
      */*target[-_]feature=*) switches="$switches,${word#*feature=}" ;;
      */*target[-_]cpu=*) native=-Ctarget-cpu=${word#*cpu=} ;;
      */[!-]*.rs) source=$word ;;
    esac
    option=$word
  done
}

rust_host() { ask -vV | sed -n 's/^host: //p'; }

add_rust_guard() {
  flags=$last machine='' lowest=-march=x86-64 language=
  locate cc && add_guard && last="$flags \"-Clink-arg=\$guard\""
}

hold_rust() {
  case " $* " in *" -vV "* | *" --version --verbose "* | *" --verbose --version "*)
    report_rust_version "$@"
  esac
  option='' machine='' switches='' native='' source='' family=rustc version=0 unwanted=
  scan_rust "$@"
  IFS=$nl
  for response do case $response in @*) scan_rust $(cat "${response#@}") ;; esac; done
  unset IFS
  [ "$machine" ] || { locate "$compiler" && recall rust_host && machine=$answer; }
  case ${machine##*/} in x86_64*) ;; *) return ;; esac
  choose_flags
  # In a release build, Cargo leaves unoptimised what runs on this machine, which may lack the tier.
  case $tier" $* " in
    *opt-level=* | */debug/*) ;;
    yes*" --out-dir "*) level=-Ctarget-cpu=x86-64 extras= ;;
  esac
  [ "$switches" ] && switches=$(echo "$switches" | tr , ' ')
  for switch in $switches; do
    case $switch in +*) from_rust "${switch#+}" ;; *) continue ;; esac
    look_up "$flag" || case $flag in -mavx* | -mamx*) lacks=${flag#-m} ;; *) continue ;; esac
    [ "$lacks" ] && culprit=-Ctarget-feature=$switch feature=$lacks unwanted="$unwanted,-${switch#+}"
  done
  # Without a source, Cargo is only asking what the flags enable.
  if [ "$unwanted" ] && [ "$source" ]; then
    sources=$source$nl march=
    decide
    [ "$action" = refuse ] && refuse
    record "$action" "$culprit" "$source"
    # Switching a feature off leaves on those that it implied, so the lowest ones go too.
    [ "$action" = drop ] && for switch in sse3 ssse3 sse4.1 sse4.2 avx avx2 fma f16c avx512f; do
      look_up "-m$switch" && [ "$lacks" ] && unwanted="$unwanted,-$switch"
    done && last="-Ctarget-feature=${unwanted#,}"
  elif [ "$source" ]; then
    if [ "$native" ]; then record replace "$native" "$source"; else record compile "" "$source"; fi
  fi
  [ "$pending" ] || last="$last $level $extras"
  case " $* " in *"type cdylib "*)
    [ "$ARCHFLAGS_GUARD" ] && [ -z "$pending$tier" ] && add_rust_guard
  esac
  [ "$tier" ] && map_paths --remap-path-prefix
  explain "$source" "$native" "$level $extras"
}
