#!/bin/sh
# Runs Python in the environment that holds TensorFlow, and first installs what that lacks.
set -eu

requirements="$(dirname "$0")/../requirements/tensorflow.txt"
prefix="${GRAPHWELD_BENCH_CACHE:-$HOME/.cache/graphweld}/tensorflow"

if ! cmp -s "$requirements" "$prefix/installed.txt"; then
  printf 'Installing into %s:\n%s\n' "$prefix" "$(cat "$requirements")" >&2
  python3 -m venv "$prefix"
  "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check \
    --requirement "$requirements"
  cp "$requirements" "$prefix/installed.txt"
fi

KERAS_BACKEND=tensorflow exec "$prefix/bin/python" "$@"
