# shellcheck shell=bash
# What the tests of the real reducectl share. It enters a scratch folder, which holds x.npy.
set -euo pipefail

reducectl=$(realpath client/reducectl)
reduced=$(realpath server/reduced)
backend=auto
if [[ ${TENSORREDUCE_REQUIRE_GPU:-} == 1 ]]; then backend=cuda; fi
unset BUILD_WORKING_DIRECTORY

work=$(mktemp -d "${TEST_TMPDIR:-${TMPDIR:-/tmp}}/reducectl_test.XXXXXX")
server=
trap '[[ -z $server ]] || stop_server; rm -rf "$work"' EXIT
cd "$work"
export XDG_STATE_HOME=$work/state_home

passed=0
failed=0
# The options that choose the server.
via=(--backend "$backend")

ctl() { "$reducectl" "$@" "${via[@]}"; }

# record WHAT EXPECTED ACTUAL
record() {
  if [[ $3 == "$2" ]]; then
    passed=$((passed + 1))
  else
    failed=$((failed + 1))
    printf 'FAILED: %s (%s)\n  expected: %s\n  actual:   %s\n' "$1" "${via[*]}" "$2" "$3"
  fi
}

# said ARGUMENT...: stdout and stderr, and the exit status if it is not 0.
said() {
  local actual
  actual=$(ctl "$@" 2>&1) || actual+=" [exit $?]"
  printf '%s' "$actual"
}

# prints TEXT ARGUMENT...: says TEXT and nothing else.
prints() { record "${*:2}" "$1" "$(said "${@:2}")"; }

# matches REGEX ARGUMENT...: all that it says matches REGEX, and it succeeds unless REGEX says not.
matches() {
  local actual
  actual=$(said "${@:2}")
  if [[ $actual =~ ^$1$ && ($actual != *' [exit '* || $1 == *exit*) ]]; then actual=$1; fi
  record "${*:2}" "$1" "$actual"
}

# refuses STATUS WORDS ARGUMENT...: exits with STATUS after one line on stderr that holds WORDS.
refuses() {
  local status=0 actual
  ctl "${@:3}" >stdout 2>stderr || status=$?
  actual=$(<stderr)
  if [[ $actual == "reducectl: "*"$2"* && $actual != *$'\n'* && ! -s stdout ]]; then actual=$2; fi
  record "${*:3}" "$1: $2" "$status: $actual"
}

# start_server [FLAG...]: later commands go to it.
# shellcheck disable=SC2120 # The flags are optional.
start_server() {
  : >server.log
  "$reduced" --listen 127.0.0.1:0 --backend "$backend" "$@" 2>server.log &
  server=$!
  local address
  for _ in {1..600}; do
    sleep 0.1
    address=$(sed -n 's/.*listening on //p' server.log)
    if [[ -n $address ]] || ! kill -0 "$server"; then break; fi
  done
  [[ -n $address ]] || { cat server.log && exit 1; }
  via=(--server "$address")
}

stop_server() {
  kill "$server"
  wait "$server"
  server=
}

finish() {
  echo "$passed passed, $failed failed"
  [[ $failed == 0 ]]
}

# npy_header DESCR SHAPE [FORTRAN_ORDER]
npy_header() {
  printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' \
    "{'descr': '$1', 'fortran_order': ${3:-False}, 'shape': $2, }"
}

# safetensors NAME:DTYPE:SHAPE:BYTES...: BYTES are written as \xNN.
safetensors() {
  local member name dtype shape bytes header='' data=''
  for member; do
    IFS=: read -r name dtype shape bytes <<<"$member"
    header+=",\"$name\":{\"dtype\":\"$dtype\",\"shape\":[$shape],\"data_offsets\":[$((${#data} / 4)),"
    data+=$bytes
    header+="$((${#data} / 4))]}"
  done
  printf '\0\4\0\0\0\0\0\0%-1024s%b' "{${header#,}}" "$data"
}

# 0 to 11, as three rows.
{ npy_header '|i1' '(3, 4)' && printf '\0\1\2\3\4\5\6\7\10\11\12\13'; } >x.npy
# a.w is [[1, 2], [3, 4]], b.w is [1, 2] and b.bias is 7.
safetensors 'a.w:I8:2,2:\x01\x02\x03\x04' 'b.w:BF16:2:\x80\x3f\x00\x40' 'b.bias:U8::\x07' \
  >model.safetensors
