#!/bin/sh
# Installs those of the given Debian packages that are missing, and names them first.
set -eu

missing=
for package in "$@"; do
  if ! dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -qx installed; then
    missing="$missing $package"
  fi
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
  echo "error: apt-get is needed to install:$missing" >&2
  echo "On another system, install their equivalents and add INSTALL=true to the make command." >&2
  exit 2
fi

echo "Installing Debian packages:$missing" >&2
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
# $missing is split into words on purpose.
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
