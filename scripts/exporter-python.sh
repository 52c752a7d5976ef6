#!/bin/sh
# Runs Python in the environment that holds PyTorch, and first creates it if it is out of date.
set -eu

requirements="$(dirname "$0")/../requirements"
prefix="${GRAPHWELD_BENCH_CACHE:-$HOME/.cache/graphweld}/exporter"
wanted="$(cat "$requirements/exporter-conda.txt" "$requirements/exporter.txt" \
  "$requirements/onnx.txt" | grep '^[a-z]')"

if [ "$wanted" != "$(cat "$prefix/installed.txt" 2>/dev/null)" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "error: exporting needs micromamba, to install conda-forge's CPU build of PyTorch." >&2
    echo "Put it on the PATH (see the Mamba project's installation guide) and try again." >&2
    exit 2
  fi
  printf 'Installing into %s:\n%s\n' "$prefix" "$wanted" >&2
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    --file "$requirements/exporter-conda.txt"
  "$prefix/bin/python" -m pip install --quiet --root-user-action ignore \
    --requirement "$requirements/exporter.txt"
  echo "$wanted" >"$prefix/installed.txt"
fi

# Wheels would otherwise load the system's libstdc++, which is too old for this PyTorch.
LD_LIBRARY_PATH="$prefix/lib" exec "$prefix/bin/python" "$@"
