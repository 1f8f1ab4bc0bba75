#!/usr/bin/env bash
# Choosing inputs and outputs. The formats themselves are tested in tensor/io.
# shellcheck source=client/cli/tests/harness.sh
source client/cli/tests/harness.sh

printf 'a;b\r\n1,5;2\r\n3,5;4\r\n' >table.CSV
printf 'title\n1|2|3\n4|5|6\n' >odd.txt
tail -c 12 x.npy >x.bin

check_inputs() {
  prints '66' sum - <x.npy
  prints '66' sum - < <(cat x.npy)
  prints '[ 6 22 38]' sum - --dtype int8 --shape -1,4 --dim 1 <x.bin
  prints '[5. 6.]' sum table.CSV --dim 0
  prints '[6.]' sum table.CSV --dim 0 --columns b
  prints '[9 5]' sum odd.txt --input-format csv --delimiter '|' --skip-lines 1 --no-header \
    --columns 3,1 --dtype int8 --dim 0
  refuses 1 '--dtype' sum x.bin
}

check_members() {
  prints $'a.w: 10\nb.bias: 7\nb.w: 3.0' sum model.safetensors
  prints '[3 7]' sum model.safetensors --tensor a.w --dim 1
  prints $'a.w: [3 7]\nb.w: 3.0' sum model.safetensors --tensor '*.w' --dim -1
  prints $'a.w:\n[[1 2]\n [4 6]]\nb.w: [1. 3.]' cumsum model.safetensors --tensor '*.w' --dim 0
  refuses 1 'a.w' sum model.safetensors --tensor a.x
  refuses 1 'b.bias: ' sum model.safetensors --dim 1
  refuses 1 '--tensor' sum model.safetensors --save-state s
  refuses 1 '--tensor' sum model.safetensors --accumulator x.npy
}

check_outputs() {
  for file in out.safetensors out.npz; do
    prints '' sum model.safetensors --dim none -o "$file"
    prints $'a.w: 4\nb.w: 2.0' max "$file" --tensor '*.w'
  done
  prints '' sum x.npy --dim 1 -o out.csv
  record 'CSV file' $'6\n22\n38' "$(<out.csv)"
  prints $'0,1\n4,5' max x.npy --view '[:2, :2]' --dim none --csv
  prints '' sum x.npy -o out.json
  record 'JSON file' '{"dtype": "int64", "shape": [], "values": 66}' "$(<out.json)"
  prints '' sum x.npy --dim 1 -o total.safetensors
  prints '[12 44 76]' sum x.npy --dim 1 --accumulator total.safetensors
  prints '38' max - < <(ctl sum x.npy --dim 1 -o -)
  prints '38' max - < <(ctl sum x.npy --dim 1 -o - --output-format safetensors)
  echo before >log.csv
  ctl sum x.npy -o - --output-format csv >>log.csv
  record 'standard output is appended to' $'before\n66' "$(<log.csv)"
  refuses 1 'many.npy' sum model.safetensors -o many.npy
  refuses 1 "absent/y.npy: can't write" sum x.npy -o absent/y.npy
  refuses 1 'dims' sum x.npy --dim 2 -o out.csv
  record 'a failure keeps the old file' $'6\n22\n38' "$(<out.csv)"
}

check_inputs
check_members
check_outputs
start_server
check_inputs
check_members
check_outputs

finish
