# ---- Reading and rewriting the arguments

is_source() {
  case $1 in
    *.[cCsSfFimM] | *.cc | *.cpp | *.cxx | *.c++ | *.cp | *.CPP | *.ii | *.mm | *.cu | *.sx) ;;
    *.cppm | *.ixx | *.h | *.hh | *.hpp | *.hxx | *.[fF][0-9][0-9] | *.for | *.FOR | *.fpp | *.ftn) ;;
    *) false ;;
  esac
}

# Prints the words, quoted for eval, with those of response files in their place.
flatten() {
  awk '
    function put(word,  pieces, count, i) {
      if (word ~ /^@/ && inline(substr(word, 2))) return
      count = split(word, pieces, /\047/)
      printf " \047%s", pieces[1]
      for (i = 2; i <= count; i++) printf "\047\\\047\047%s", pieces[i]
      printf "\047"
    }
    function inline(file,  path, status, line, words, count, i, letter, word, started, quote) {
      path = file ~ /^\// ? file : "./" file
      if (path in reading || (status = (getline line < path)) < 0) return 0
      reading[path]
      for (; status > 0; status = (getline line < path)) {
        if (!started && line !~ /["\047\\]/) {
          count = split(line, words, /[ \t\r]+/)
          for (i = 1; i <= count; i++) if (words[i] != "") put(words[i])
          continue
        }
        line = line "\n"
        for (i = 1; (letter = substr(line, i, 1)) != ""; i++) {
          if (letter == "\\") word = word substr(line, ++i, 1)
          else if (letter == quote) quote = ""
          else if (quote == "" && letter ~ /["\047]/) quote = letter
          else if (quote != "" || letter !~ /[ \t\r\n]/) word = word letter
          else { if (started) put(word); word = ""; started = 0; continue }
          started = 1
        }
      }
      if (started) put(word)
      close(path)
      delete reading[path]
      return 1
    }
    BEGIN {
      for (n = 1; n < ARGC; n++)
        if (ARGV[n] ~ /^(--options-file|-optf)$/ && inline(ARGV[n + 1])) n++
        else if (!match(ARGV[n], /^(--options-file|-optf)=/) || !inline(substr(ARGV[n], RLENGTH + 1)))
          put(ARGV[n])
    }' "$@"
}

# Intel's -x names a CPU, where every other compiler's names a language.
is_intel_cpu() {
  case $1 in
    [[:upper:]]* | host | *avx* | *sse* | *lake* | *well | *ridge | *rapids* | *mont* | *forest) ;;
    *) false ;;
  esac
}

from_intel() {
  name=$(echo "$1" | tr '[:upper:]' '[:lower:]')
  case $name in
    host) flag=-march=native ;;
    *avx512*) flag=-march=x86-64-v4 ;;
    *avx2) flag=-march=x86-64-v3 ;;
    avx | *sse*) flag=-m${name#atom_} ;;
    *) flag=-march=$name ;;
  esac
}

from_msvc() {
  case $1 in
    AVX512* | AVX10*) flag=-march=x86-64-v4 ;;
    AVX2) flag=-march=x86-64-v3 ;;
    AVX) flag=-mavx ;;
    SSE4.2) flag=-msse4.2 ;;
    *) flag= ;;
  esac
}

# Sets $flag to GCC's spelling of a word that follows the option $2, and $kind to what it does.
classify() {
  flag=$1
  case $2/$1 in
    -tp/* | -target-cpu/*) flag=-march=$1 ;;
    -tune-cpu/*) flag=-mtune=$1 ;;
    -target-feature/+*) flag=-m${1#+} ;;
    -target-feature/*) flag=-mno$1 ;;
    */-Ctarget-cpu=*) flag=-march=${1#*=} ;;
    */-Ctarget-feature=+*) from_rust "${1#*+}" ;;
    */-tp=*) flag=-march=${1#-tp=} ;;
    */--machine[-=]*) flag=-m${1#--machine?} ;;
    -x/* | */-x?*) from_intel "${1#-x}" ;;
    */[-/]arch:*) from_msvc "${1#?arch:}" ;;
    */[-/]clang:*) flag=${1#?clang:} ;;
    */-mcpu=*) [ "$zig" ] && flag=-march=${1#*=} ;;
  esac
  case $flag in
    -march=native | -march=native[+,]* | -march=host) flag=-march=native kind=march ;;
    # conda's CFLAGS name this one for want of a fleet, and mean any x86-64 by it.
    -march=nocona) flag=-march=native kind=march ;;
    -march=x86_64*) flag=-march=x86-64${flag#*64} && case $flag in *_v?) flag=${flag%_*}-${flag##*_} ;; esac; kind=march ;;
    -fast) kind=fast ;;
    -march=px) flag=-march=x86-64 kind=march ;;
    -march=*) kind=march ;;
    -mtune=* | -mcpu=*) kind=tune ;;
    -m16 | -m32 | -mx32 | -m64) kind=width ;;
    -mapx-features=*) flag=-mapxf kind=switch ;;
    -mno-sse* | -mno-ssse3 | -mno-avx*) kind=switch ;;
    -mno-*) if look_up "-m${flag#-mno-}" && [ "$lacks" ]; then kind=switch; else kind=; fi ;;
    -m*=* | -m*[!a-z0-9.-]*) kind= ;;
    -m?*) kind=switch ;;
    # Only the compiler knows what any other option enables, such as -specs= or --config=.
    -[DUILlWOgfMiPEwvrsndtupc]*) case $flag in -specs=*) kind=switch ;; *) kind= ;; esac ;;
    -*[!-A-Za-z0-9_=+./]* | -- | --help* | --print* | --version | --std=*) kind= ;;
    -?*) if [ "$nvcc" ]; then kind=; else kind=switch; fi ;;
    *) kind= ;;
  esac
}

notice() {
  classify "$@"
  case $flag in -march=native) native=$1 ;; -mtune=native | -mcpu=native) native=${native:-$1} ;; esac
  case $2/$1 in -x/* | */-x?*) intel=$1 intel_flag=$flag ;; esac
  case $kind in
    fast) fast=yes ;;
    march) march=$flag march_word=$1 ;;
    width) width=$flag && return ;;
    switch) look_up "$flag" && [ -z "$lacks$intel" ] && return; switches="$switches $flag" ;;
    '') [ "$tier" ] && notice_waiver "$1"; return ;;
  esac
  [ "$spot" = "$index:$2" ] || spot=$index:$2 spots="$spots $spot"
}

# Calls a function on each flag of a list, as nvcc's -Xcompiler and GCC's -Wp take them.
each_listed() {
  IFS=', "'
  set -- "$1" $2
  unset IFS
  visit=$1
  shift
  for listed do "$visit" "$listed" list; done
}

# The one pass over all arguments. $spots gets those that may need a change, as INDEX:OPTION.
scan() {
  index=0 option='' spot='' spots='' native='' march='' switches='' width='' stage=link
  sources='' language='' output='' depends='' query='' host_compiler='' tracked=''
  machine='' architectures='' final='' intel='' fast='' marked='' shared=
  for word do
    index=$((index + 1))
    case $option/$word in
      /-[ILl]?* | /-D[!A]* | /[!-]*.o) ;;
      *) if [ "$option" ]; then scan_value; else scan_word; fi ;;
    esac
  done
}

scan_value() {
  case $option in
    -o) output=$word ;;
    -x) if is_intel_cpu "$word"; then notice "$word" -x; else language=${word#none}; fi ;;
    -target) machine=--target=$word ;;
    -arch) [ "$nvcc" ] || architectures="$architectures $word" ;;
    -ccbin | --compiler-bindir) host_compiler=$word ;;
    -Xcompiler | --compiler-options) each_listed notice "$word" ;;
    -Xclang) case $word in -target-cpu | -target-feature | -tune-cpu) option=$word && return ;; esac ;;
    -target-* | -tune-cpu) [ "$word" = -Xclang ] && return; notice "$word" "$option" ;;
    -tp | -Xarch_host | -Xarch_x86_64 | -Xpreprocessor) notice "$word" "$option" ;;
  esac
  option=
}

scan_word() {
  case $word in
    -o | -x | -target | -arch | -ccbin | --compiler-bindir | --compiler-options | -tp | -mllvm) option=$word ;;
    -[DUILlBTuze] | -M[FTQJ] | -include | -imacros | -isystem | -iquote | -idirafter) option=$word ;;
    -Xcompiler=* | --compiler-options=*) each_listed notice "${word#*=}" ;;
    "-Wa,-defsym,$mark"*) marked=${word##*,} marked=${marked%=1} ;;
    -Wp,* | -Wa,*msse2avx*) each_listed notice "${word#-W?,}" ;;
    -shared) shared=yes ;;
    /arch:* | /clang:*) notice "$word" '' ;;
    /c) stage=-c ;;
    -X*=*) case $word in -Xopenmp-target=*) option=$word ;; esac ;;
    -X* | -isysroot | --sysroot | -include-pch | --param | -module | -module-dir) option=$word ;;
    -c | -S | -dc | --compile) [ $stage = text ] || stage=$word ;;
    -E | -M | -MM | -fsyntax-only) stage=text ;;
    -MD | -MMD) depends=yes ;;
    --help=target | --target-help) query=yes ;;
    --target=*) machine=$word ;;
    -ccbin=* | --compiler-bindir=*) host_compiler=${word#*=} ;;
    -DARCHFLAGS_FINAL*) final=yes ;;
    -DARCHFLAGS_FLEET_*) tracked=yes ;;
    -o?*) output=${word#-o} ;;
    -x?*) if is_intel_cpu "${word#-x}"; then notice "$word" ''; else language=${word#-x} language=${language#none}; fi ;;
    -fast | -specs=* | -tp=* | -clang:*) notice "$word" '' ;;
    -[fWOgs]*) [ "$tier" ] && notice_waiver "$word" ;;
    -?*) notice "$word" '' ;;
    -) sources=$sources$word$nl ;;
    *) if [ "$language" ] || is_source "$word"; then sources=$sources$word$nl; fi ;;
  esac
}

# Whether a flag must go: native, what is in $unwanted, and any -march but the one that counts.
is_unwanted() {
  classify "$@"
  [ "$1" = "$intel" ] && kind=intel
  case $kind in
    intel) ;;
    fast) [ "$family" = icx ] ;;
    march) [ "$flag" != "$march" ] ;;
    tune) [ "${flag#*=}" = native ] || [ "$tier" ] ;;
    switch) case "$unwanted " in *" $flag "*) ;; *) false ;; esac ;;
    *) false ;;
  esac && removed="$removed $1"
}

# Takes one flag out of the list $list if it must go, and leaves the rest as it was written.
prune() {
  is_unwanted "$@" || return
  head=${list%%"$1"*} tail=${list#*"$1"}
  case $head/$tail in
    */[,\ ]*) tail=${tail#?} ;;
    *[,\ ]/*) head=${head%?} ;;
  esac
  list=$head$tail
}

# Adds references to the arguments up to the given one to $words. Building one long string word
# by word, or a loop of `set --`, would take quadratic time.
refer() {
  batch=
  while [ "$index" -le "$1" ]; do
    case $index in *00) words=$words$batch batch= ;; esac
    if [ $((index % 10 == 0 && index + 9 <= $1)) = 1 ]; then
      # Ten at a time is three times as quick.
      a=" \"\${${index%0}" z='}"'
      batch=$batch${a}0$z${a}1$z${a}2$z${a}3$z${a}4$z${a}5$z${a}6$z${a}7$z${a}8$z${a}9$z
      index=$((index + 10))
    else
      batch="$batch \"\${$index}\"" index=$((index + 1))
    fi
  done
  words=$words$batch
}

# Sets $words to the arguments, for eval, without the unwanted flags. Fails if none has to go.
rewrite() {
  words='' index=1 removed=
  for spot in $spots; do
    place=${spot%%:*} option=${spot#*:} list='' length=2
    eval "word=\${$place}"
    if [ "$option" = list ]; then
      case $word in
        -W?,*) lead=${word%%,*}, length=1 ;;
        -Xcompiler=* | --compiler-options=*) lead=${word%%=*}= length=1 ;;
        *) lead= ;;
      esac
      list=${word#"$lead"}
      each_listed prune "$list"
      [ "$lead$list" != "$word" ] || continue
      case $list in *[!\ \"]*) ;; *) list= ;; esac
    else
      is_unwanted "$word" "$option" || continue
      case $option in '') length=1 ;; -target-* | -tune-cpu) length=4 ;; esac
    fi
    if [ "$list" ]; then
      refer $((place - 1))
      eval "list$place=\$lead\$list"
      words="$words \"\$list$place\""
    else
      refer $((place - length))
    fi
    index=$((place + 1))
  done
  [ $index -gt 1 ] && refer $#
}
