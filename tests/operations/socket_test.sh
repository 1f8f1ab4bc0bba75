#!/usr/bin/env bash
# `reduced` on a Unix socket, and tied to a descriptor.
set -euo pipefail

reduced=$(realpath server/reduced)
reducectl=$(realpath client/reducectl)
# A socket's path must be short, so these are relative.
cd "$TEST_TMPDIR"
umask 0
serve=("$reduced" --backend cpu --threads 1 --state-dir none)
server=
trap '[[ -z $server ]] || kill -KILL "$server"' EXIT

fail() { echo "FAILED: $*" && exit 1; }

# await TEXT: the log comes to hold it.
await() {
  for _ in {1..1200}; do
    if grep -qF -- "$1" log; then return; fi
    sleep 0.1
  done
  fail "no \"$1\" in: $(<log)"
}

# refused STATUS TEXT FLAG...
refused() {
  local said status=0
  said=$(timeout 120 "${serve[@]}" "${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $said == *"$2"* ]] || fail "${*:3} exited with $status and said: $said"
}

# Stores a tensor and sums it, with a token, which a socket may carry without TLS.
use() {
  printf '\1\2\3' >x.bin
  echo a-token >token
  local via=(--server "unix:$name" --token-file token)
  "$reducectl" put x x.bin --dtype uint8 "${via[@]}"
  [[ $("$reducectl" sum --stored x "${via[@]}") == 6 ]] || fail 'the sum is wrong'
}

name='a b%41?.sock'
: >log
"${serve[@]}" --listen "unix:$name" 2>log &
server=$!
await "listening on unix:$name"
[[ -S $name && $(stat -c %a "$name") == 700 ]] || fail "the socket is $(ls -l)"
refused 1 'Address already in use' --listen "unix:$name"
[[ -S $name && ! -e $name.starting ]] || fail "a second server left $(ls -l)"
use

kill -KILL "$server"
wait "$server" || true
[[ -S $name ]] || fail 'a killed server left no socket to replace'
mkfifo leash
: >log
"${serve[@]}" --listen "unix:$name" --exit-with-fd 5 2>log 5<leash &
server=$!
exec 6>leash
echo 'Bytes are not the end.' >&6
await 'listening on'
use
exec 6>&-
await 'stopped'
wait "$server" || fail "the server exited with $?"
server=
[[ ! -e $name ]] || fail 'the socket outlasted its server'

echo precious >file
ln -s file alias.sock
refused 1 'no socket' --listen unix:file
refused 1 'no socket' --listen unix:alias.sock
[[ $(<alias.sock) == precious ]] || fail 'a file was replaced'
refused 1 'No such file or directory' --listen unix:missing/s
for path in '' a,b "$(printf 'x%.0s' {1..108})"; do
  refused 1 '1 to 107 bytes, and no comma' --listen "unix:$path"
done
refused 1 'must be HOST:PORT' --listen unix:s --health-listen unix:h
refused 2 'is not open' --listen unix:s --exit-with-fd 77
echo PASSED
