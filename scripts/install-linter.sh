#!/usr/bin/env bash
# Puts golangci-lint in .tools/bin, unless version 2 is on the PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
version=2.12.2

golangci-lint version 2>/dev/null | grep -q 'version 2\.' && exit
mkdir -p .tools/bin
if command -v micromamba >/dev/null && micromamba create -y -q -p "$PWD/.tools/lint" --override-channels -c conda-forge "golangci-lint=$version"; then
	ln -sf ../lint/bin/golangci-lint .tools/bin/
else
	GOBIN="$PWD/.tools/bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
