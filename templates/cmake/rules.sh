# Each custom command reads this, so that the builds that it starts follow the fleet too.
@exports@
case ${RUSTC_WRAPPER-} in '') export RUSTC_WRAPPER="$archflags_home/archflags-launcher" ;; esac
