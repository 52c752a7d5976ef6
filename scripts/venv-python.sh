#!/bin/sh
# venv-python.sh NAME ARGUMENTS: runs Python in an environment of its own, which holds the packages
# of requirements/NAME.txt, and first installs what that lacks.
set -eu

requirements="$(dirname "$0")/../requirements/$1.txt"
prefix="${GRAPHWELD_BENCH_CACHE:-$HOME/.cache/graphweld}/$1"
shift

if ! cmp -s "$requirements" "$prefix/installed.txt"; then
  printf 'Installing into %s:\n%s\n' "$prefix" "$(cat "$requirements")" >&2
  python3 -m venv "$prefix"
  "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check \
    --requirement "$requirements"
  cp "$requirements" "$prefix/installed.txt"
fi

exec "$prefix/bin/python" "$@"
