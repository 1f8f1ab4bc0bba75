#!/usr/bin/env bash
# Starts the real server and calls it with grpcurl, which knows only what reflection tells it.
set -euo pipefail

# Bazel puts other repositories beside the working directory, and an archive puts them below it.
grpcurl=external/env/bin/grpcurl
[[ -x $grpcurl ]] || grpcurl=../env/bin/grpcurl
log=$(mktemp "${TEST_TMPDIR:-/tmp}/reduced.XXXXXX")
backend=auto
[[ ${TENSORREDUCE_REQUIRE_GPU:-} == 1 ]] && backend=cuda

server/reduced --listen 127.0.0.1:0 --backend $backend >"$log" 2>&1 &
server=$!
trap '[[ -z $server ]] || kill -KILL "$server" 2>/dev/null; rm -f "$log"' EXIT

fail() {
  printf 'FAILED: %s\nThe server said:\n' "$1"
  cat "$log"
  exit 1
}

address=
for _ in {1..600}; do
  address=$(sed -n 's/.*listening on \(127\.0\.0\.1:[0-9]*\).*/\1/p' "$log")
  [[ -z $address ]] || break
  kill -0 "$server" 2>/dev/null || fail "the server ended before it listened"
  sleep 0.1
done
[[ -n $address ]] || fail "the server never listened"

# expect TEXT VERB_OR_METHOD [REQUEST]: the reply, less its white space, contains TEXT.
expect() {
  local reply
  reply=$("$grpcurl" -plaintext -max-time 60 ${3:+-d "$3"} "$address" "$2" 2>&1 | tr -d ' \n') || true
  [[ $reply == *"$1"* ]] || fail "$2 gave $reply, wanted $1"
}

service=tensorreduce.v1.ReduceService
input='"input": {"dtype": "DATA_TYPE_FLOAT32", "shape": [2, 3], "values": [1, 2, 3, 4, 5, 6]}'
expect $service list
expect '"SERVING"' grpc.health.v1.Health/Check
expect '"SERVING"' grpc.health.v1.Health/Check "{\"service\": \"$service\"}"
expect '"values":[6,15]' $service/Reduce "{$input, \"reduction\": {\"op\": \"OP_SUM\", \"dims\": [1]}}"
expect '"values":[1,2,3,5,7,9]' $service/Scan "{$input, \"op\": \"OP_SUM\", \"dim\": 0}"
expect InvalidArgument $service/Reduce "{$input, \"reduction\": {\"op\": \"OP_SUM\", \"dims\": [2]}}"

kill -TERM "$server"
status=0
wait "$server" || status=$?
server=
[[ $status == 0 ]] || fail "SIGTERM ended the server with status $status"
echo PASSED
