#!/bin/sh
# Runs the exporter's Python with Optimum, which needs an older transformers, first on its path.
set -eu

scripts="$(dirname "$0")"
requirements="$scripts/../requirements/optimum.txt"
prefix="${GRAPHWELD_BENCH_CACHE:-$HOME/.cache/graphweld}/optimum"

if ! cmp -s "$requirements" "$prefix/installed.txt"; then
  printf 'Installing into %s:\n%s\n' "$prefix" "$(grep '^[a-z]' "$requirements")" >&2
  rm -rf "$prefix"
  "$scripts/exporter-python.sh" -m pip install --quiet --root-user-action ignore --no-deps \
    --target "$prefix" --requirement "$requirements"
  cp "$requirements" "$prefix/installed.txt"
fi

PYTHONPATH="$prefix" exec "$scripts/exporter-python.sh" "$@"
