# ---- Build tools with settings or caches of their own
# They start compilers, so the shims stay on their PATH.

run_tool() {
  all_paths=$PATH
  without_ours "$PATH" && PATH=$rest && locate "$1" && PATH=$all_paths
  shift
  case ${program##*/} in
    go)
      [ "$tier" ] && GOAMD64=
      case $tier/$1 in yes/run | yes/generate) export GOAMD64=v1 ;; esac
      case $GOAMD64 in v[1-"$level_number"]) ;; *) export GOAMD64="v$level_number" ;; esac
      ;;
    conan)
      # Packages get an id of their own for these rules, so none from another build is reused.
      case " $1 " in " install " | " create " | " build " | " test " | " export-pkg " | " graph ")
        set -- "$@" -c "user.archflags:rules=$mark" -c 'tools.info.package_id:confs+=["user.archflags:rules"]'
      esac
      ;;
    zig)
      cpu=x86_64_v$level_number
      case " $* " in *" -target "* | *" -mcpu"*) ;; " build-exe "* | " build-lib "* | " build-obj "*)
        set -- "$@" "-mcpu=${cpu%_v1}"
      esac
      ;;
    bazel*)
      # An action's environment is part of its key in Bazel's cache.
      for word do
        shift
        set -- "$@" "$word"
        case $word in build | test | run)
          set -- "$@" "--action_env=ARCHFLAGS_RULES=$id" "--host_action_env=ARCHFLAGS_RULES=$id" ;;
        esac
      done
      ;;
  esac
  exec "$program" "$@"
}
