# shellcheck shell=sh
# Stands in for cargo, go, ctest and node on PATH, and starts the real program so that it names each test.
# It uses only shell builtins, and replaces itself with the program. Variables have a prefix, so that none is exported.
takim_program=${0##*/}
takim_shims=${0%/*}

# Without this directory on PATH, a version manager's own shim cannot start this one again.
takim_rest=$PATH:
takim_path=
while [ -n "$takim_rest" ]; do
    takim_entry=${takim_rest%%:*}
    takim_rest=${takim_rest#*:}
    # shellcheck disable=SC3013
    [ "$takim_entry" -ef "$takim_shims" ] || takim_path=$takim_path$takim_entry:
done
PATH=${takim_path%:}

takim_runner=
case $takim_program in
node)
    # A script such as `NODE_OPTIONS=--experimental-vm-modules jest` has dropped the preload.
    if [ -n "${TAKIM_TEST_CAPTURE:-}" ]; then
        case ${NODE_OPTIONS:-} in
        *takim-preload.cjs*) ;;
        *) export NODE_OPTIONS="${NODE_OPTIONS:-} ${TAKIM_NODE_OPTION:-}" ;;
        esac
    fi
    ;;
ctest) takim_runner=ctest ;;
*)
    # The subcommand is the first argument that is not an option, an option's value or a toolchain.
    takim_previous=
    for takim_argument; do
        case $takim_previous,$takim_argument in
        -C,* | -Z,* | --color,* | --config,* | *,[-+]*) takim_previous=$takim_argument && continue ;;
        esac
        case $takim_program,$takim_argument in
        cargo,test | cargo,t) takim_runner=cargo ;;
        cargo,nextest) takim_runner=nextest ;;
        go,test) takim_runner=go ;;
        esac
        break
    done
    ;;
esac
[ -n "$takim_runner" ] || exec "$takim_program" "$@"

# A runner unsets TAKIM_TEST_CAPTURE for its tests, so that a run that they start is not counted.
takim_mode=${TAKIM_TEST_CAPTURE:-}
unset TAKIM_TEST_CAPTURE
[ -n "$takim_mode" ] && takim_is_nested=false || takim_is_nested=true
echo "{\"event\":\"invocation\",\"runner\":\"$takim_runner\",\"is_nested\":$takim_is_nested}" 2> /dev/null >> "$takim_shims/../records"
[ -n "$takim_mode" ] || exec "$takim_program" "$@"

if [ "$takim_runner" = go ]; then
    exec "$takim_shims/../takim" __go_test "$takim_shims/../go.log" "$takim_mode" "$@"
fi

# The option that goes after the subcommand.
takim_option=
case $takim_runner,$takim_mode in
cargo,keep_going | nextest,keep_going) takim_option=--no-fail-fast ;;
esac
for takim_argument; do
    case $takim_runner,$takim_argument in
    nextest,--no-run | nextest,list | nextest,archive) takim_option= ;;
    esac
done

# Each iteration moves one argument to the end of the list, or drops it.
takim_previous=
for takim_argument; do
    shift
    takim_last=$takim_previous
    takim_previous=$takim_argument
    case $takim_runner,$takim_mode,$takim_last,$takim_argument in
    # In quiet mode, libtest names only the tests that fail.
    cargo,*,-q | cargo,*,--quiet) continue ;;
    cargo,keep_going,*,--no-fail-fast | ctest,keep_going,*,--stop-on-failure) continue ;;
    nextest,keep_going,*,--no-fail-fast | nextest,keep_going,*,--nff | nextest,keep_going,*,--fail-fast) continue ;;
    nextest,keep_going,*,--ff | nextest,keep_going,*,--max-fail* | nextest,keep_going,--max-fail,*) continue ;;
    esac
    set -- "$@" "$takim_argument"
    case $takim_runner,$takim_argument in
    cargo,test | cargo,t | nextest,run | nextest,r)
        [ -z "$takim_option" ] || set -- "$@" "$takim_option"
        takim_option=
        ;;
    esac
done
exec "$takim_program" "$@"
