# ---- Links
# The flags of a link say nothing of the code that goes into it, so its inputs are looked at.

# Notes the command in $home/links, from which the check of the output learns where code came from.
record_link() {
  link=$home/links/${output##*/}.$$
  { printf '%s\n' "$PWD" "$output" "$@" >"$link"; } 2>/dev/null && record link "$link" ""
}

# Prints the objects and archives with code that these rules did not compile, and any assembly.
foreign_inputs() {
  folders='' libraries='' objects=''
  for word do
    case $word in
      -L?*) folders=$folders${word#-L}$nl ;;
      -l?*) libraries=$libraries${word#-l}$nl ;;
      -*) ;;
      *.o) objects=$objects$word$nl ;;
      *.a) foreign_archive "$word" ;;
      *.[sS]) echo "$word" ;;
    esac
  done
  IFS=$nl
  for library in $libraries; do
    for folder in $folders; do
      foreign_archive "$folder/lib$library.a"
    done
  done
  [ -z "$objects" ] || grep -LsF "$mark" $objects
  unset IFS
}

# `ar pv` prints each member after a line <NAME>, also where a thin archive only names its members.
foreign_archive() {
  [ -f "$1" ] || return
  LC_ALL=C ar pv "$1" 2>/dev/null | LC_ALL=C grep -aoE "^<[^[:cntrl:]]+>\$|$mark" | awk '
    /^</ && unmarked { exit }
    { unmarked = /^</ }
    END { exit !unmarked }' && echo "$1"
}

# Whether the object, or any member of the archive, has the pattern.
has_pattern() { case $1 in *.a) ar p "$1" ;; *) cat "$1" ;; esac 2>/dev/null | grep -qE "$2"; }

# Whether a compiler made the file for other rules, or from the project's sources before these.
is_stale() {
  has_pattern "$1" 'GCC: \(|clang version' || return
  has_pattern "$1" "archflags_v[$level_number-4]_" && ! has_pattern "$1" "$mark" && return
  [ "$1" -ot "$self" ] && ! has_pattern "$1" 'archflags_v[1-4]_' || return
  case $1 in *.a) object=$(ar t "$1" | head -n 1) ;; *) object=$1 ;; esac
  object=${object##*/}
  [ "$(find "$root" -name "${object%%.*}.[cCfF]*" ! -name '*.[od]' 2>/dev/null | head -n 1)" ]
}

# Runs the check of archflags on the files or folders given. Returns 3 if it is not installed.
check_outputs() {
  fleet_file=$root/$fleet
  if ! [ -f "$fleet_file" ]; then
    fleet_file=$home/fleet.yaml
    echo "hosts: [{name: the fleet, flags: '$allowed'}]" >"$fleet_file.$$" &&
      mv -f "$fleet_file.$$" "$fleet_file"
  fi
  set -- check-build "$fleet_file" "$home" "$@"
  if [ -f "$home/python" ] && IFS= read -r python <"$home/python" &&
    "$python" -c 'import archflags' 2>/dev/null
  then "$python" -m archflags "$@"
  elif locate archflags && recall has_check && [ "$answer" ]; then "$program" "$@"
  else return 3
  fi
}

has_check() { "$program" check-build --help >/dev/null 2>&1 && echo yes; :; }

# Where no archflags runs the build and checks it afterwards, the launcher does what it can.
link_and_check() {
  foreign=$(foreign_inputs "$@")
  # The first link also shows what the toolchain's start files need.
  [ "$foreign" ] || ! [ -f "$notes/start-files" ] || return
  (launch "$@") || exit
  case $output in /*) ;; *) output=./$output ;; esac
  check_outputs --quiet "$output"
  case $? in 0 | 3) status=$? ;; *) rm -f "$output" && exit 1 ;; esac
  mkdir -p "$notes" 2>/dev/null && touch "$notes/start-files"
  [ $status = 0 ] && exit
  IFS=$nl
  for input in $foreign; do
    is_stale "$input" && rm -f "$output" &&
      fail "$input was compiled by an earlier build, and may need more than $target" \
        "Delete it, or run \`make clean\`, and build again."
  done
  exit 0
}

sum_inputs() { tr '\n' '\0' <"$home/inputs" | xargs -0 cat 2>/dev/null | cksum; }

# The last step of a CMake build.
check_folder() {
  if [ -f "$home/inputs.sum" ] && [ "$(sum_inputs)" != "$(cat "$home/inputs.sum")" ]; then
    # CMake configures again when this file changes.
    touch "$home/fleet-folder"
    fail "$fleet has changed, but kept an older date" "Build again."
  fi
  IFS= read -r folder <"$home/build-folder"
  [ "$home/passed" -nt "$self" ] || rm -f "$home/passed"
  [ -f "$home/passed" ] && [ -z "$(find "$folder/" -cnewer "$home/passed" -type f \
    \( -perm -100 -o -name '*.so*' -o -name '*.a' \) | head -n 1)" ] && return
  check_outputs "$folder"
  case $? in
    0) ;;
    3) echo "archflags: not checked, as archflags is not installed here" >&2 ;;
    *) return 1 ;;
  esac
}
