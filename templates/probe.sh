#!/bin/sh
# Made by `archflags probe --script`. Prints this host's capture for a fleet.yaml:
#   ssh host sh < probe.sh > captures/host.txt
# It only reads, needs no root, and prints no host name, serial number or address.

# One core for each different model and list of flags.
cpu() {
    awk -F '[ \t]*: *' '
        $1 == "vendor_id" { core = "" }
        $1 ~ /^(vendor_id|cpu family|model|model name|flags)$/ {
            core = core $1 ": " substr($0, index($0, ":") + 2) "\n"
        }
        $1 == "flags" && !seen[core]++ { printf "%s", core }
    ' /proc/cpuinfo
}

release() {
    cat /etc/os-release 2>/dev/null || cat /usr/lib/os-release
}

system() {
    release | tr -d "\"'" | awk -F = '
        $1 == "ID" { id = $2 }
        $1 == "VERSION_ID" { version = "-" $2 }
        END { if (id != "") print "os: " id version }
    '
}

musl_loader=/lib/ld-musl-x86_64.so.1
glibc_loader=/lib64/ld-linux-x86-64.so.2

libc_version() {
    # Alpine's getconf knows no GNU_LIBC_VERSION, and Debian may have musl beside glibc.
    { getconf GNU_LIBC_VERSION; ldd --version; "$musl_loader"; } 2>&1 | awk '
        /^glibc [0-9]/ { print; exit }
        /^ldd \(.*\) [0-9]/ { print "glibc " $NF; exit }
        /^Version [0-9]/ { print "musl " $2; exit }
    '
}

# The folders that the loader searches with no cache and no LD_LIBRARY_PATH.
folders() {
    case $libc in
    musl*)
        { cat /etc/ld-musl-x86_64.path || echo /lib:/usr/local/lib:/usr/lib; } | tr : '\n'
        ;;
    *)
        # glibc lists them from 2.33. Before that, /usr/lib is for 32 bits where libc is in lib64.
        if "$glibc_loader" --help | awk '/system search path/ { print $1; n++ } END { exit !n }'
        then :
        elif [ -e /lib64/libc.so.6 ]; then
            printf '%s\n' /lib64 /usr/lib64
        else
            printf '%s\n' /lib/x86_64-linux-gnu /usr/lib/x86_64-linux-gnu /lib /usr/lib
        fi
        ;;
    esac
}

# The path of every library that the loader would find, in the order that it searches.
library_paths() {
    case $libc in
    glibc*) ldconfig -p | sed -n 's/.*(libc6,x86-64.*) => //p' ;;
    esac
    # The fifth byte tells 64-bit ELF files from 32-bit ones and from linker scripts.
    folders | while read -r folder; do
        head -c 5 /dev/null "$folder"/*.so "$folder"/*.so.*
    done | tr '\0\2' '?@' | awk '
        /^.ELF@/ { print path }
        sub(/^==> /, "") && sub(/ <==$/, "") { path = $0 }
    '
}

highest_glibcxx() {
    library=$(printf '%s\n' "$paths" | grep '/libstdc++\.so\.6$' | head -n 1)
    [ -r "$library" ] && tr '\0' '\n' <"$library" | grep -a '^GLIBCXX_3\.4\.[0-9]*$' |
        sort -t . -k 3n | sed -n '$s/GLIBCXX_/glibcxx: /p'
}

# The libraries of glibc, GCC, zlib and OpenSSL, each with a pattern for its symbol versions.
versioned='libc.so.6 GLIBC_([0-9.]+|ABI_[A-Z0-9_]+|PRIVATE)
libstdc++.so.6 (GLIBCXX|CXXABI)_[A-Z0-9_.]+
libgcc_s.so.1 GCC_[0-9.]+
libgomp.so.1 G?(OMP|OACC)_(PLUGIN_)?[0-9.]+
libgfortran.so.5 GFORTRAN_(C99_|F2C_)?[0-9.]+
libz.so.1 ZLIB_[0-9.]+
libssl.so.3 OPENSSL_[0-9.]+
libcrypto.so.3 OPENSSL_[0-9.]+'

# Those of the lines above whose library is installed, each with the library's path added.
installed_versioned() {
    printf '%s\n' "$versioned" "$paths" | awk -F '[ /]' '
        !/^\// { line[$1] = $0; next }
        ($NF in line) && !seen[$NF]++ { print line[$NF], $0 }
    '
}

# One pipeline serves all the libraries, since starting programs is most of the script's time.
versions() {
    installed_versioned | while read -r name pattern library; do
        printf '\n==> %s %s\n' "$name" "$pattern"
        grep -aE "$pattern" "$library"
    done | tr '\0' '\n' | awk '
        function finish() { if (found != "") print "versions: " name found }
        /^==> lib/ { finish(); name = $2; pattern = "^(" $3 ")$"; found = ""; next }
        /^[A-Z]/ && $0 ~ pattern && !seen[name, $0]++ { found = found " " $0 }
        END { finish() }
    ' | sort
}

main() {
    # ldconfig is often outside a user's PATH.
    export LC_ALL=C PATH="$PATH:/sbin:/usr/sbin"
    echo '@first_label@: @version@'
    echo "architecture: $(uname -m)"
    if [ -r /proc/cpuinfo ]; then
        cpu
    else
        sysctl machdep.cpu | grep -E '\.(vendor|brand_string|family|model|[a-z0-9_]*features):'
    fi
    system
    libc=$(libc_version)
    if [ -n "$libc" ]; then
        echo "libc: $libc"
        paths=$(library_paths)
        highest_glibcxx
        [ "${libc%% *}" = musl ] || versions
        # A part of the list would make the rest look missing.
        if [ "${libc%% *}" = musl ] || ldconfig -p >/dev/null; then
            echo 'libraries:'
            printf '%s\n' "$paths" | sed 's|.*/|  |' | sort -u
        fi
    fi
    echo '@last_line@'
}

# The shell may be reading this script from its standard input.
main </dev/null 2>/dev/null
