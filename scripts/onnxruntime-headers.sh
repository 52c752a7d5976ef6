#!/bin/sh
# Prints the folder of ONNX Runtime's C headers, and first fetches them if they are missing.
set -eu

# The provider that is built with these headers also works with release 1.23, and with later ones.
version=1.24.2
cache="${GRAPHWELD_BENCH_CACHE:-$HOME/.cache/graphweld}"
folder="$cache/onnxruntime-headers-$version"

if [ ! -d "$folder" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "Fetching conda-forge's onnxruntime-cpp needs micromamba on the PATH (see the Mamba" >&2
    echo "project's installation guide). Or set GRAPHWELD_ONNXRUNTIME_HEADERS in CMake." >&2
    exit 1
  fi
  echo "Fetching the headers of onnxruntime-cpp $version into $folder" >&2
  mkdir -p "$cache"
  staging=$(mktemp -d "$cache/.onnxruntime-XXXXXX")
  trap 'rm -rf "$staging"' EXIT
  trap 'exit 130' INT TERM
  # The headers are the same for every machine.
  micromamba create --yes --quiet --prefix "$staging/package" --override-channels \
    --channel conda-forge --platform linux-64 --no-deps "onnxruntime-cpp=$version=*_cpu" >&2
  mkdir "$staging/headers"
  cp "$staging"/package/include/onnxruntime/core/session/onnxruntime_*c_api.h "$staging/headers"
  mv -T "$staging/headers" "$folder" || [ -d "$folder" ] # Another build may have been quicker.
fi
echo "$folder"
