#!/usr/bin/env bash
# Inputs and outputs past the size of a message, in bounded memory.
# shellcheck source=client/cli/tests/harness.sh
source client/cli/tests/harness.sh

# A GPU's driver would hide what reducectl itself holds.
backend=cpu
via=(--backend cpu)
most_kib=$((384 << 10))

# Sparse, so they take no space. One element of each is 1.
npy_header '|u1' '(536870913, 4)' >2GiB.npy && truncate -s +2G 2GiB.npy && printf '\0\0\1\0' >>2GiB.npy
{ npy_header '|u1' '(67108864,)' && printf '\1'; } >64MiB.npy && truncate -s +67108863 64MiB.npy
mkfifo pipe printed

# is_small WHAT PROCESS: its peak of resident memory so far.
is_small() {
  local peak
  if grep -q libasan "/proc/$2/maps"; then
    echo "SKIPPED: peak of $1, as AddressSanitizer holds freed memory"
    return
  fi
  peak=$(sed -n 's/VmHWM:[^0-9]*\([0-9]*\).*/\1/p' "/proc/$2/status")
  record "peak KiB of $1" "under $most_kib" "$( ((peak < most_kib)) && echo "under $most_kib" || echo "$peak")"
}

# In each, a pipe that is not yet drained keeps reducectl alive while it is measured.
check_input() {
  "$reducectl" argmax 2GiB.npy --dim 0 --save-state pipe "${via[@]}" >printed &
  local client=$! line
  read -r line <printed
  record 'argmax of 2 GiB' '[        0         0 536870912         0]' "$line"
  is_small 'a large input' "$client"
  cat pipe >/dev/null
  wait "$client"
}

# check_output FORMAT OUTPUT
check_output() {
  "$reducectl" cumsum 64MiB.npy -o "$2" --output-format "$1" "${via[@]}" >pipe &
  local client=$!
  {
    head -c 500M >/dev/null
    is_small "512 MiB of $1" "$client"
    record "the end of the $1" '1' "$(tail -c 8 | od -An -tu8 | tr -d ' ')"
  } <pipe
  wait "$client"
}

# The file is cut as soon as it is mapped, long before all of it can have been read.
check_truncation() {
  truncate -s 200G cut.bin
  "$reducectl" sum cut.bin --dtype float64 --shape -1 "${via[@]}" >stdout 2>stderr &
  local client=$! status=0
  until grep -q cut.bin "/proc/$client/maps"; do kill -0 "$client" && sleep 0.01 || return; done
  truncate -s 1M cut.bin
  wait "$client" || status=$?
  record 'a file that is cut short' '1: became shorter while it was read' \
    "$status: $(grep -o 'became shorter while it was read' stderr || cat stderr)"
}

check() {
  check_truncation
  check_input
  check_output npy pipe
  prints '0' sum 2GiB.npy --view '[-16:-1]'
}

check
check_output safetensors -
prints '[1 1 1 ... 1 1 1]' cumsum 64MiB.npy --view '[:10000000]'
start_server
check
is_small 'the server' "$server"

finish
