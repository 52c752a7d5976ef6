#!/bin/sh
# Usage: check-install.sh MODEL.onnx PACKAGE
# Installs PACKAGE, a wheel or a git URL, into a new virtual environment, and uses it there.
set -eu

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
python3 -m venv "$folder/venv"
cp "$1" "$folder/model.onnx"
cp "$(dirname "$0")/check_install.py" "$folder"
"$folder/venv/bin/pip" install --quiet --disable-pip-version-check "$2"

cd "$folder"
unset PYTHONPATH LD_LIBRARY_PATH
export GRAPHWELD_CACHE_DIR="$folder/cache"
venv/bin/graphweld verify model.onnx
case $2 in
  *.whl) venv/bin/python check_install.py model.onnx --self-contained ;;
  *) venv/bin/python check_install.py model.onnx ;;
esac
echo "$2 installs and works"
