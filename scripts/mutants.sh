#!/usr/bin/env bash
# Removes one safety rule at a time from a copy of the SDK, and checks that the
# interleaving test notices.
set -euo pipefail
cd "$(dirname "$0")/.."
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

# mutant NAME FILE OLD NEW SYMPTOM
mutant() {
	cp -r ./*.go go.mod go.sum payoncetest "$copy"
	local source output
	source=$(<"$2")
	[[ $source == *"$3"* ]] || { echo "mutants.sh: $2 no longer has: $3" >&2; exit 1; }
	printf '%s\n' "${source/"$3"/"$4"}" >"$copy/$2"
	output=$(GOWORK=off go -C "$copy" test -trimpath -vet=off -run TestInterleavings . 2>&1) || true
	[[ $output == *"$5"* ]] || { echo "mutants.sh: the test missed: $1"$'\n'"${output:0:2000}" >&2; exit 1; }
	echo "caught, on $(grep -c 'FAIL: TestInterleavings/' <<<"$output") seeds: $1"
}

mutant "no 23 h guard" providers.go 'providerMemory - clockMargin' '100 * providerMemory' 'took effect twice'
mutant "no write before the send" register.go 'return write' 'return write && !admitted' 'took effect twice'
mutant "sending under another API key" register.go 'c.account.keyPerCredential &&' 'false &&' 'took effect twice'
mutant "a recovered outcome is not kept for the handler" signoff.go 'c.origin == byRecover || contradicts' 'contradicts' 'never heard'
