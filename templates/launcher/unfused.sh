# Made by archflags. Usage: sh unfused.sh OUTPUT SOURCE COMPILER ARGUMENTS...
# GCC 12 vectorises complex multiplies into vfmaddsub and vfmsubadd whatever -ffp-contract says
# (GCC bug 107647). This runs the command, and runs it again with other flags where GCC did that.
# shellcheck shell=sh disable=SC2086
output=$1 source=$2
shift 2
"$@" || exit
nl='
'
if [ "$output" ]; then outputs=$output
else
  outputs=a.out
  case " $* " in *" -c "*)
    outputs=
    for word do
      case $word in -* | *.[oah]) ;; *.*) word=${word##*/} outputs=$outputs${word%.*}.o$nl ;; esac
    done
  esac
fi

# Runs a command with the files that were made as its last arguments.
on_outputs() (
  IFS=$nl
  set -f
  export LC_ALL=C
  for file in $outputs; do [ -f "$file" ] && set -- "$@" "$file"; done
  "$@" 2>/dev/null
)
listing() { on_outputs "${OBJDUMP:-objdump}" -d --no-show-raw-insn -- /dev/null; }
holds() { listing | grep -Eq "	$1"; }
# A search for their VEX and EVEX opcodes is far quicker than objdump, and clears most files. The
# last byte of an EVEX prefix may be a line end. A grep without -P exits with 2.
opcode='[\x96\x97\xa6\xa7\xb6\xb7]'
on_outputs grep -qaP "\xc4[\x02\x22\x42\x62\x82\xa2\xc2\xe2].$opcode|\x62..(.$opcode|\$)" -- /dev/null
[ $? = 1 ] && exit 0
holds 'vfm(addsub|subadd)' || exit 0

dump=$(mktemp) || exit
trap 'rm -f "$dump"; on_outputs rm -f --' EXIT
trap 'exit 1' HUP INT TERM
finish() { outputs= && exit 0; }

# Compiles again, and sets $fused to the functions in which GCC, not the source, chose to fuse.
again() {
  "$@" -flto-partition=none -fdump-tree-optimized=stderr >/dev/null 2>"$dump" || return
  fused=$(awk '
    /^;; Function / { name = $0; sub(/, funcdef_no=.*/, "", name); sub(/.*\(\*?/, "", name) }
    /\.VEC_FM(ADDSUB|SUBADD) / && !seen[name]++ { printf "%s%s", comma, name; comma = "," }
  ' "$dump")
}

tell() {
  if [ "$ARCHFLAGS_LOG" ]; then printf 'notice\t%s\t%s\n' "$1" "$source" >>"$ARCHFLAGS_LOG"; fi
  printf 'archflags: %s\n' "$1" >&2
}

again "$@" || exit
[ "$fused" ] || finish
functions=$fused
names=$(echo "$functions" | tr , '\n' | { c++filt -p 2>/dev/null || cat; } | sort -u | head -5 | paste -sd ' ')
cure="Use another version of GCC, or Clang; or pass -ffp-contract=fast if answers may differ between hosts."

others_use_512_bits() {
  listing | awk -v fused=",$functions," '
    />:$/ { is_other = !index(fused, "," substr($2, 2, length($2) - 3) ",") }
    is_other && /%zmm/ { found = 1; exit }
    END { exit !found }'
}

# Code that asks for no FMA loses nothing without it. AVX-512 has an FMA of its own, which is out of
# reach only for narrower vectors. The macros keep the source's text as it was.
without_fma='-mno-fma -D__FMA__ -D__FP_FAST_FMA -D__FP_FAST_FMAF'
@is_wide@ && without_fma="$without_fma -mprefer-vector-width=256 -mno-avx512vl -D__AVX512VL__"
if ! holds 'vfn?m(add|sub)[0-9]' && ! { @is_wide@ && others_use_512_bits; }; then
  again "$@" $without_fma && [ -z "$fused" ] && finish
fi
for passes in 'slp1 slp2' 'slp1 slp2 ifcvt vect'; do
  flags=
  for pass in $passes; do flags="$flags -fdisable-tree-$pass=$functions"; done
  if ! again "$@" $flags || [ "$fused" ]; then continue; fi
  tell "GCC 12 would fuse multiplies in $names, so @target@ does not vectorise them. $cure"
  finish
done
tell "error: GCC 12 fuses multiplies in $names, so @target@ would round differently. $cure"
exit 1
