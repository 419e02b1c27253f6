#!/usr/bin/env bash
# Fails if a public package has changed in a way that could break a program
# written against the last release, unless breaks.txt lists the change, as
# CHANGELOG.md then must. With --write, it records this commit's packages as the release.
set -euo pipefail
cd "$(dirname "$0")/.."
module=$(go list -m)
exports=e2e/testdata/api
apidiff=$PWD/.tools/bin/apidiff
[[ -x $apidiff ]] || GOBIN=$PWD/.tools/bin go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

if [[ ${1:-} == --write ]]; then
	for package in $(go list ./... | grep -Ev '/(internal|cmd|e2e)(/|$)'); do
		name=${package#"$module"/}
		"$apidiff" -w "$exports/${name//\//-}.export" "$package"
	done
	exit
fi

status=0
for export in "$exports"/*.export; do
	name=$(basename "$export" .export)
	package=$module/${name//-//}
	breaks=$("$apidiff" -incompatible "$export" "$package" | { grep -vFf "$exports/breaks.txt" || true; })
	if [[ -n $breaks ]]; then
		printf '%s is not compatible with the last release:\n%s\n' "$package" "$breaks" >&2
		status=1
	fi
done
exit $status
