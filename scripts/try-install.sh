#!/usr/bin/env bash
# Installs the committed HEAD as a new user would, in empty modules outside the
# checkout: once from a git URL and once from a module zip. Each then runs
# integration/install/main.go, which makes a durable payout.
#
# Other modules come from the module cache or GOPROXY. The cache is only read.
set -euo pipefail

module=github.com/payonce/payonce
version=v0.0.1 # tagged only in a throwaway clone
unwanted='sqlite|mysql|pgx|lib/pq|riverqueue|opentelemetry'

fail() {
	echo "try-install.sh: $*" >&2
	exit 1
}

checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
commit=$(git -C "$checkout" rev-parse HEAD)
work=$(mktemp -d)
trap 'chmod -R u+w "$work" && rm -rf "$work"' EXIT
cd "$work"

git clone --quiet --bare --no-tags "$checkout" payonce.git
git -C payonce.git update-ref "refs/tags/$version" "$commit"
committed() { git -C "$work/payonce.git" show "$commit:$1"; }

# Without "direct", and with git held to local files, no code host is contacted.
proxies=file://$(go env GOMODCACHE)/cache/download
for proxy in $(go env GOPROXY | tr ',|' '  '); do
	[[ $proxy == direct ]] || proxies+=,$proxy
done
export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=$work/gitconfig
export GOWORK=off GONOSUMDB=$module
export GOFLAGS=-trimpath # so that both installs share compiled packages

# build_proxy lays HEAD out as a module proxy would, without the nested modules.
build_proxy() {
	local dir=$work/proxy/$module/@v nested
	nested=$(git -C payonce.git ls-tree -r --name-only "$commit" | sed -n 's|\(.*\)/go\.mod$|:!\1|p')
	mkdir -p "$dir"
	# shellcheck disable=SC2086 # one pathspec a word
	git -C payonce.git archive --prefix="$module@$version/" -o "$dir/$version.zip" "$commit" -- . $nested
	committed go.mod >"$dir/$version.mod"
	echo "{\"Version\": \"$version\"}" >"$dir/$version.info"
	echo "$version" >"$dir/list"
}

# try_install works in a new module with an empty module cache of its own.
try_install() (
	echo "Installing ${commit:0:12} from $1"
	mkdir -p "$1/shop"
	export GOMODCACHE=$work/$1/cache
	cd "$1/shop"
	go mod init example.com/shop
	go get "$module@latest"

	printf 'package main\n\nimport (\n_ "%s"\n_ "%s"\n_ "%s"\n)\n' "$module"{,/sqlstore,/payoncetest} >main.go
	go mod tidy
	go list -m all >../graph
	grep -qxF "$module $version" ../graph || fail "$module $version is not in the module graph"
	if grep -iE "$unwanted" ../graph; then fail "the SDK brings those modules into an importer's graph"; fi

	committed integration/install/main.go >main.go
	go get "$(committed integration/go.mod | grep -o 'modernc.org/sqlite v[^ ]*' | tr ' ' @)"
	go build -o shop .
	./shop
)

git config --global "url.file://$work/payonce.git.insteadOf" "https://$module"
GOPROXY=$proxies GOPRIVATE=$module GONOPROXY=$module try_install git

rm gitconfig
build_proxy
GOPROXY=file://$work/proxy,$proxies GONOPROXY=none try_install zip

diff -r {git,zip}/cache/"$module@$version" || fail "the two installs differ"
echo "Both installs work."
