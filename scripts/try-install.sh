#!/usr/bin/env bash
# Installs the committed HEAD as a new user would, outside the checkout and with no
# replace line. It tags a throwaway clone as a release would be tagged, installs
# the SDK, both adapters and the command from it, and makes a payout with each.
#
# River needs PAYONCE_TEST_POSTGRES: eval "$(scripts/servers.sh start)"
# Other modules come from the module cache or GOPROXY. The cache is only read.
set -euo pipefail

module=github.com/payonce/payonce
nested=(cmd/payonce payonceotel payonceriver)
unwanted='sqlite|mysql|pgx|lib/pq|riverqueue|opentelemetry'

fail() {
	echo "try-install.sh: $*" >&2
	exit 1
}
step() { echo "-- $* (at ${SECONDS} s)"; }

[[ ${PAYONCE_TEST_POSTGRES:-} ]] || fail 'PAYONCE_TEST_POSTGRES is not set; run: eval "$(scripts/servers.sh start)"'
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
commit=$(git -C "$checkout" rev-parse HEAD)
work=$(mktemp -d)
simulator=
trap '[[ -z $simulator ]] || kill "$simulator"; rm -rf "$work"' EXIT
cd "$work"

git clone --quiet --bare --no-tags "$checkout" payonce.git
committed() { git -C "$work/payonce.git" show "$commit:$1"; }
required_sdk() { committed "$1/go.mod" | sed -n "s|.*$module \(v[^ ]*\).*|\1|p"; }

# The release's version is the one at which the nested modules require the SDK.
version=$(required_sdk "${nested[0]}")
git -C payonce.git update-ref "refs/tags/$version" "$commit"
for dir in "${nested[@]}"; do
	[[ $(required_sdk "$dir") == "$version" ]] || fail "$dir/go.mod does not require the SDK at $version"
	[[ $(committed "$dir/go.mod") != *$'\nreplace'* ]] || fail "$dir/go.mod has a replace line"
	git -C payonce.git update-ref "refs/tags/$dir/$version" "$commit"
done

# Without "direct", and with git held to local files, no code host is contacted.
proxies=file://$(go env GOMODCACHE)/cache/download
for proxy in $(go env GOPROXY | tr ',|' '  '); do
	[[ $proxy == direct ]] || proxies+=,$proxy
done
export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=$work/gitconfig
git config --global "url.file://$work/payonce.git.insteadOf" "https://$module"
export GOWORK=off GOPROXY=$proxies GONOPROXY=$module GONOSUMDB=$module GOPATH=$work/go GOMODCACHE=$work/cache GOBIN='' CGO_ENABLED=0
export GOFLAGS='-trimpath -modcacherw' # -trimpath lets each run reuse what the last one compiled

quietly() { "$@" 2>"$work/log" || { cat "$work/log" >&2 && return 1; }; }

new_module() {
	mkdir "$work/$1"
	cd "$work/$1"
	quietly go mod init "example.com/$1"
}

# import_sdk checks what the SDK alone brings into a new module.
import_sdk() {
	new_module "$1"
	quietly go get "$module@latest"
	printf 'package main\n\nimport _ "%s"\n' "$module" >main.go
	printf 'import _ "%s"\n' "$module"/{sqlstore,payout,console,payoncetest} >>main.go
	echo 'func main() {}' >>main.go
	quietly go mod tidy
	go build
	quietly go list -m all >graph
	grep -qxF "$module $version" graph || fail "$module $version is not in the module graph"
	if grep -iE "$unwanted" graph; then fail "the SDK brings those modules into an importer's graph"; fi
}

# run_program builds one of integration/install's programs on the given modules.
run_program() {
	committed "integration/install/$1" >main.go
	quietly go get "${@:2}"
	quietly go get .
	go run .
}

step "The SDK at ${commit:0:12} as $version, from a git URL"
import_sdk sdk
run_program main.go "$(committed cmd/payonce/go.mod | grep -o 'modernc.org/sqlite v[^ ]*' | tr ' ' @)"

step "The SDK from a module zip"
served=$work/proxy/$module/@v
mkdir -p "$served"
mapfile -t left_out < <(git -C "$work/payonce.git" ls-tree -r --name-only "$commit" | sed -n 's|\(.*\)/go\.mod$|:!\1|p')
git -C "$work/payonce.git" archive --prefix="$module@$version/" -o "$served/$version.zip" "$commit" -- . "${left_out[@]}"
committed go.mod >"$served/$version.mod"
echo "{\"Version\": \"$version\"}" >"$served/$version.info"
echo "$version" >"$served/list"
GOPROXY=file://$work/proxy,$proxies GONOPROXY=none GOMODCACHE=$work/zip-cache import_sdk zip
diff -r "$work"/{cache,zip-cache}/"$module@$version" || fail "the two installs differ"

for adapter in payonceotel payonceriver; do
	step "$adapter"
	new_module "$adapter"
	run_program "testdata/$adapter/main.go" "$module/$adapter@$version"
done

step "The command"
mkdir "$work/finance"
cd "$work/finance"
quietly go install "$module/cmd/payonce@$version"
payonce=$GOPATH/bin/payonce
[[ $("$payonce" --version) == *" $version" ]] || fail "the command does not know its version"
mkfifo served
"$payonce" simulate >served 2>/dev/null &
simulator=$!
exec 3<served
read -r -t 60 url <&3
export PAYONCE_DB=shop.db PAYONCE_NAMESPACE=shop
export AESES_BASE_URL=$url AESES_API_KEY=sk_test_aeses LEERI_BASE_URL=$url LEERI_API_KEY=sk_test_leeri
printf 'id,asset,chain,amount,address\n2291,USDT,ethereum,125.50,0xabc\n' >orders.csv
"$payonce" migrate
for _ in 1 2; do "$payonce" pay orders.csv --cleared clear --yes | grep ' paid\.$'; done
counts=$(curl --silent --fail --noproxy '*' "$url/simulator/counts")
[[ $counts =~ \"withdrawals\":\ ?1[^0-9] ]] || fail "the simulator did not count one withdrawal: $counts"

for target in windows/amd64 darwin/arm64; do
	step "The command for $target, with no cgo"
	GOOS=${target%/*} GOARCH=${target#*/} quietly go install "$module/cmd/payonce@$version"
done
step "Every install works"
