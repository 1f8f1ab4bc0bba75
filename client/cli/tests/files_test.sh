#!/usr/bin/env bash
# Files that change while they are read, that lack shards or types, or that are being appended to.
# shellcheck source=client/cli/tests/harness.sh
source client/cli/tests/harness.sh

mkdir root shards
mkfifo pipe.npy
changed='changed while it was read'

# fill BYTE: 64 MiB of it, over the old file as numpy.save would write them.
fill() {
  { npy_header '|u1' '(67108864,)' && head -c 64M /dev/zero | tr '\0' "$1"; } |
    dd of=root/big.npy bs=1M conv=notrunc status=none
}

# aborted WHAT PROCESS
aborted() {
  local status=0
  wait "$2" || status=$?
  record "$1" "1: $changed" "$status: $(grep -o "$changed" stderr || cat stderr)"
}

# A pipe that nobody drains holds the scan still while its input is rewritten.
check_scan() {
  fill '\1'
  ctl cummax "$@" -o pipe.npy 2>stderr &
  local client=$! bytes
  {
    head -c 1 >/dev/null
    fill '\2'
    bytes=$(wc -c)
  } <pipe.npy
  aborted "cummax $*" "$client"
  record 'the pipe lacks its end' 1 "$((bytes < (64 << 20) + 127))"
}

# A stopped server holds the command still once it has opened its input.
check_upload() {
  fill '\1'
  kill -STOP "$server"
  "$reducectl" "$@" "${via[@]}" 2>stderr &
  local client=$!
  while kill -0 "$client" && ! grep -q big.npy "/proc/$client/maps"; do sleep 0.01; done
  printf '\2' | dd of=root/big.npy bs=1 seek=128 conv=notrunc status=none
  kill -CONT "$server"
  aborted "$*" "$client"
}

check_appending() {
  local path
  ln -sf /dev/stdout link
  for path in /dev/stdout /dev/fd/1 /proc/self/fd/1 link; do
    echo before >log
    { ctl sum x.npy -o "$path" --output-format csv && echo after; } >>log
    record "-o $path under >>" $'before\n66\nafter' "$(<log)"
    { echo before && ctl sum x.npy -o "$path" --output-format csv && echo after; } >log
    record "-o $path under >" $'before\n66\nafter' "$(<log)"
  done
  echo before >log
  ctl sum x.npy --omit-output --save-state /dev/stderr 2>>log
  ctl sum x.npy -o /dev/stdout >>log
  record 'a state and .npy are appended' before "$(head -1 log)"
}

safetensors 'scale:F8_E8M0:2:\x7f\x80' 'a:F8_E4M3FNUZ:2:\x40\xff' 'b:F8_E5M2FNUZ:1:\x7f' \
  'packed:F4:1,4:\x21\xf7' >root/narrow.safetensors
safetensors 'scale:F8_E8M0:2:\x7f\xff' >nan.safetensors
{ npy_header '<V2' '(2,)' && printf '\x80\x3f\x00\x40'; } >root/bf16.npy
cp root/bf16.npy root/bf16.bin
printf '1,2\n' >root/table.csv
cp model.safetensors shards/model-1-of-61.safetensors

check_scan root/big.npy
check_appending
refuses 1 '"model-2-of-61.safetensors" is missing' stats shards --check-finite
prints $'a: -239.0\nb: 57344.0\npacked: 1.5\nscale: 3.0' sum root/narrow.safetensors
matches '.*packed,float4_e2m1fn,1x4,-6\.0,6\.0,.*' stats root/narrow.safetensors --check-finite --csv
matches '.*scale: 1 NaN.*\[exit 3\]' stats nan.safetensors --check-finite
prints '3.0' sum root/bf16.npy --dtype bfloat16
refuses 1 'give --dtype bfloat16' sum root/bf16.npy
refuses 1 'leave out --input-format' sum root/bf16.npy --dtype bfloat16 --input-format raw

start_server --data-root root --state-dir state
check_scan root/big.npy
check_scan --server-file big.npy
prints '' acc create total --op sum
check_upload acc add total root/big.npy
check_upload put x root/big.npy
check_upload mean root/big.npy
check_upload stats root/big.npy
matches '.*"contributions": 0,.*' acc get total --json
prints '[]' ls --json

prints '3.0' sum --server-file bf16.npy --dtype bfloat16
prints '3.0' sum --server-file bf16.bin --dtype bfloat16
refuses 1 'give it as a local FILE' sum --server-file table.csv --dtype uint8
refuses 1 'as a local FILE' sum --server-file narrow.safetensors --tensor scale

finish
