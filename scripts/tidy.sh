#!/usr/bin/env bash
# Runs "go mod tidy" in a module that users install: tidy.sh [-diff] DIR
#
# Such a module requires the SDK at its release version and can have no replace
# line, so it is tidied through a copy of its go.mod that has one.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
sdk=github.com/payonce/payonce
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

cd "${!#}"
touch go.sum
cp go.mod go.sum "$copy"
export GOWORK=off
go mod edit -replace "$sdk=$root" "$copy/go.mod"
go mod tidy -modfile "$copy/go.mod"
go mod edit -dropreplace "$sdk" "$copy/go.mod"

if [[ $1 == -diff ]]; then
	diff -u go.mod "$copy/go.mod"
	diff -u <(grep -v "^$sdk " go.sum) "$copy/go.sum"
else
	cp "$copy/go.mod" "$copy/go.sum" .
fi
