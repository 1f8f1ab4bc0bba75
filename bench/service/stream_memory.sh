#!/usr/bin/env bash
# Usage: stream_memory.sh REDUCED REDUCECTL [FOLDER]
# Streams uint8 .npy files of 3 and 30 GiB to a CPU server for `argmax --dim 0`, checks the answers,
# and prints the time and the server's peak memory for each. The files are sparse.
set -euo pipefail

reduced=$1 reducectl=$2
work=$(mktemp -d -p "${3:-${TMPDIR:-/tmp}}")
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$work"' EXIT

# A file of shape (ROWS, 4) that is zero but for a one in each column, at the rows given.
write_npy() {
  local rows=$1 column=0 row
  shift
  printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' \
    "{'descr': '|u1', 'fortran_order': False, 'shape': ($rows, 4), }" >"$work/in.npy"
  truncate -s $((128 + 4 * rows)) "$work/in.npy"
  for row in "$@"; do
    printf '\x01' | dd of="$work/in.npy" bs=1 seek=$((128 + 4 * row + column)) conv=notrunc status=none
    column=$((column + 1))
  done
}

printf 'GiB\tseconds\tGB/s\tpeak MiB\n'
for gibibytes in 3 30; do
  rows=$((gibibytes << 28))
  write_npy "$rows" 7 $((rows / 2)) $((rows - 1)) $((rows / 3))
  "$reduced" --backend cpu --listen 127.0.0.1:0 2>"$work/log" &
  server=$!
  until address=$(grep -oP 'listening on \K.*' "$work/log"); do
    kill -0 "$server"
    sleep 0.05
  done

  start=$EPOCHREALTIME
  answer=$("$reducectl" argmax "$work/in.npy" --dim 0 --json --server "$address")
  end=$EPOCHREALTIME
  if [[ $answer != *"[7, $((rows / 2)), $((rows - 1)), $((rows / 3))]"* ]]; then
    echo "wrong answer: $answer" >&2
    exit 1
  fi
  awk -v size="$gibibytes" -v start="$start" -v end="$end" '/VmHWM/ {
    printf "%d\t%.2f\t%.2f\t%d\n", size, end - start, size * 1.073741824 / (end - start), $2 / 1024
  }' "/proc/$server/status"
  kill "$server"
  wait "$server"
  server=
done
