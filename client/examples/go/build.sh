#!/usr/bin/env bash
# Usage: build.sh GO PROTOC DEBIAN_ROOT OUTPUT
# Builds main.go from reduce.proto and Debian's Go libraries, with no module proxy.
set -euo pipefail

go=$1 protoc=$2 debian=$3 output=$4
if [[ -z $debian ]]; then
  : >"$output"
  exit
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/src/example"
cp "$(dirname "$0")/main.go" "$work/src/example"

package=Mtensorreduce/v1/reduce.proto=example/reducepb
PATH=$debian/usr/bin:$PATH "$protoc" -Iproto tensorreduce/v1/reduce.proto \
  --go_out="$package:$work/src" --go-grpc_out="$package:$work/src"

export GO111MODULE=off GOPATH=$work:$debian/usr/share/gocode GOCACHE=$work/cache
export CGO_ENABLED=0 GOTOOLCHAIN=local
# Optimizing would only slow the build.
"$go" build -gcflags='all=-N -l -dwarf=false' -ldflags=-w -o "$output" example
