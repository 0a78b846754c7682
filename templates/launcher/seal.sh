# ---- Kept C++ files
# The linker keeps one copy of each inline function, template and vtable for the whole program.
# So that the copy is never one with a kept file's instructions, that file's get names of their own.

# Prints the weak functions and the weak constants that hold addresses, such as vtables.
shared_code() {
  "${OBJDUMP:-objdump}" -h -t -w "$1" | awk '
    $1 ~ /^[0-9]+$/ && / RELOC,/ && $2 ~ /^\.(rodata|data\.rel\.ro)/ { table[$2] }
    /\t/ {
      count = split(substr($0, 1, index($0, "\t") - 1), field)
      if (field[count] == ".group" && $NF ~ /[CD]5/) print $NF
      else if (field[2] ~ /^[wu]$/ && $NF !~ /^_ZT[IS]/ && (field[3] == "F" || field[count] in table))
        print $NF
    }'
}

# Prints what other files may count on finding here, such as explicit instantiations.
# Only the compiler can tell these from the rest, so it runs again.
promised_code() {
  if [ "$family" = gcc ]; then
    set -- "$@" ${nvcc:+-Xcompiler} "-fdump-ipa-cgraph=$scratch.dump"
    ARCHFLAGS_FINAL=1 "$compiler" "$@" -w >/dev/null && awk '
      /^[^ ]+\/[0-9]+ / { name = $1; sub(/\/[0-9]+$/, "", name) }
      $1 == "Visibility:" && (/ forced_by_abi/ || / weak/ && !/ comdat/) { print name }
    ' "$scratch.dump"
  else
    ARCHFLAGS_FINAL=1 "$compiler" "$@" -w -S -emit-llvm -Xclang -disable-llvm-passes -o "$output" &&
      awk '/^(define|@[^ ]+ =) weak(_odr)? / && match($0, /@[^ (]+/) {
        print substr($0, RSTART + 1, RLENGTH - 1)
      }' "$output"
  fi
}

seal() {
  [ "$output" ] || { output=${source##*/} && output=${output%.*}.o; }
  scratch=$output.$$
  trap 'rm -f "$output" "$scratch".o "$scratch".dump "$scratch".names' EXIT
  trap 'exit 1' HUP INT TERM
  (launch "$@") || exit
  command -v "${OBJDUMP:-objdump}" >/dev/null ||
    fail "$source: a C++ file under build.keep needs objdump and objcopy" "Install binutils."
  shared=$(shared_code "$output")
  if [ "$shared" ]; then
    suffix=$(echo "$first $march $switches" | cksum)
    mv "$output" "$scratch.o" && promised=$(eval "promised_code $first \"\$@\" $last") || exit
    printf '%s\n' "$promised" = "$shared" | awk -v suffix=".kept.${suffix%% *}" '
      $0 == "=" { listing = 1; next }
      listing && !($0 in skipped) { print $0, $0 suffix }
      { skipped[$0] }
    ' >"$scratch.names"
    [ -s "$scratch.names" ] || echo "#" >"$scratch.names"
    "${OBJCOPY:-objcopy}" --redefine-syms="$scratch.names" "$scratch.o" "$output" || exit
  fi
  output=
  exit 0
}
