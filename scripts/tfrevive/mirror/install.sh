#!/bin/sh
# Installs the TensorFlow in this folder. It needs no network, no Python and no root.
#
#   sh install.sh FOLDER [--kernel]
#
# FOLDER is a new one for the environment. --kernel also registers it with Jupyter.
set -eu

fail() {
    printf 'error: %s\n%s\n' "$2" "$3" >&2
    exit "$1"
}

usage="Run: sh install.sh FOLDER [--kernel]"
into=
kernel=
name_folder() {
    [ -z "$into" ] || fail 2 "Two folders are named. Put a name with spaces in quotes." "$usage"
    into=$1
}
for word in "$@"; do
    case $word in
    --kernel) kernel=$word ;;
    --into) ;;
    --into=*) name_folder "${word#--into=}" ;;
    -h | --help) echo "$usage" && exit 0 ;;
    -*) fail 2 "There is no flag $word." "$usage" ;;
    *) name_folder "$word" ;;
    esac
done
[ -n "$into" ] || fail 2 "There is no folder to install into." "$usage"
case $into in
\~/*) into=$HOME/${into#??} ;;
/*) ;;
*) into=$PWD/$into ;;
esac

for program in dirname gzip mkdir mktemp rm sha256sum tar uname; do
    command -v "$program" >/dev/null || fail 1 "This system has no $program." "Install it."
done
system=$(uname -sm)
[ "$system" = "Linux x86_64" ] || fail 2 "This is $system." "The bundle is for Linux on x86_64."

cd "$(dirname -- "$0")"
echo "==> Checking every file" >&2
if ! report=$(LC_ALL=C sha256sum -c SHA256SUMS 2>&1); then
    printf '%s\n' "$report" | while IFS= read -r line; do
        case $line in *": OK") ;; *) printf '  %s\n' "$line" >&2 ;; esac
    done
    fail 1 "The bundle is damaged or incomplete." "Copy the archive again, and unpack it again."
fi

# Beside the environment, since /tmp can be small, or forbid running programs.
parent=$(dirname -- "$into")
if ! mkdir -p "$parent" || ! work=$(mktemp -d "$parent/.tf-revive-XXXXXX"); then
    fail 2 "Nothing can be written in $parent." "Name a folder inside your home folder."
fi
# If this run is killed, that file shows the next one what it may remove.
echo $$ >"$work/made-by-install.sh"
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM
gzip -dc installer.tar.gz | (cd "$work" && tar -xf -)

unset PYTHONHOME PYTHONPATH
export PYTHONNOUSERSITE=1 TF_REVIVE_HOME="$work/cache"
python=$work/installer/bin/python
"$python" -c pass || fail 1 "The bundle's own Python does not start on this system." \
    "It needs glibc 2.17 or later, and a disk that is not mounted with noexec."
"$python" -P -m tfrevive.cli.unbundle "$PWD" "$work" "$into" ${kernel:+"$kernel"}
