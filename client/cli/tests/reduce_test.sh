#!/usr/bin/env bash
# Reductions, scans and merges of .npy files.
# shellcheck source=client/cli/tests/harness.sh
source client/cli/tests/harness.sh

make_inputs() {
  # [[1, 3], [2, 256]]
  { npy_header '>u2' '(2, 2)' True && printf '\0\1\0\2\0\3\1\0'; } >fortran.npy
  # [1, nan, 2]
  { npy_header '<f2' '(3,)' && printf '\x00\x3c\x00\x7e\x00\x40'; } >nan.npy
  { npy_header '<u8' '(1,)' && printf '\xff\xff\xff\xff\xff\xff\xff\xff'; } >greatest.npy
  npy_header '<f4' '(0, 2)' >empty.npy
  { npy_header '|u1' '(1048576,)' && head -c 1048576 /dev/zero | tr '\0' '\1'; } >ones.npy
  head -c 130 x.npy >truncated.npy
}

check_reductions() {
  prints '66' sum x.npy
  prints '[1.5 5.5 9.5]' mean x.npy --dim -1
  prints '[[11]]' max x.npy --dim=-1,0 --keepdim
  prints '[27 15  3]' sum x.npy --view '[::-1, :3]' --dim 1
  prints '[ 8 10 12 14]' sum x.npy --view '[::2].T' --dim 1
  prints '6' sum x.npy --view '[1, 2]'
  prints '[0 1 1 1]' count_nonzero x.npy --view '[0]' --dim none
  prints '[  4 258]' sum fortran.npy --dim 1
  prints '[0. 0.]' sum empty.npy --dim 0
  prints '[4. 4. 4. 4.]' std x.npy --dim 0 --correction 1 --out-dtype float32
  prints '0.2' sum x.npy --view '[0, :3]' --pre square --post reciprocal
  prints '198' sum x.npy --weight 3
  prints 'nan' sum nan.npy
  prints '3.0' sum nan.npy --skip-nan
  prints '1' argmax ones.npy --view '[:2]' --last-index
  prints '{"dtype": "uint64", "shape": [], "values": 18446744073709551615}' max greatest.npy --json
  prints '{"dtype": "float16", "shape": [], "values": "NaN"}' min nan.npy --json
}

check_scans() {
  prints $'[[ 0  1  3  6]\n [ 4  9 15 22]\n [ 8 17 27 38]]' cumsum x.npy --dim 1
  prints '[210  42   7   1]' cumprod x.npy --view '[1]' --reverse --exclusive
  prints '[3 2 1 0]' cummin x.npy --view '[0, ::-1]'
  prints '[1. 1. 2.]' cummax nan.npy --skip-nan
  prints '[0.    1.313]' logcumsumexp x.npy --view '[0, :2]' --out-dtype float16
}

check_files() {
  prints '' sum x.npy --dim 1 -o total.npy
  prints '' sum x.npy --dim 1 --accumulator total.npy -o total.npy
  prints '[ 18  66 114]' sum x.npy --dim 1 --accumulator total.npy
  prints '[ 6 22 38]' sum x.npy --dim 1 --accumulator total.npy --clear
  prints '' mean x.npy --out-dtype bfloat16 -o narrow.npy
  prints '{"dtype": "float32", "shape": [], "values": 5.5}' max narrow.npy --json
  # 8 MiB back, and then 8 MiB there.
  prints '' cumsum ones.npy -o counting.npy
  prints "$((1048576 * 1048577 / 2))" sum counting.npy
}

check_states() {
  prints '' var x.npy --view '[:1]' --dim 0 --save-state top.state --omit-output
  prints '[4. 4. 4. 4.]' var x.npy --view '[1:]' --dim 0 --save-state rest.state
  prints '[16. 16. 16. 16.]' var x.npy --view '[1:]' --dim 0 --state top.state --correction 1
  prints '' merge top.state rest.state --save-state all.state --omit-output
  prints '[10.66666667 10.66666667 10.66666667 10.66666667]' merge all.state
  prints '[[4. 4. 4. 4.]]' merge all.state --op std --correction 1 --keepdim
  prints '[4. 5. 6. 7.]' merge top.state rest.state --op mean
  prints '9' argmax x.npy --view '[:, :2]' --origin 0,0 --full-shape 3,4 --save-state left.state
  prints '11' argmax x.npy --view '[:, 2:]' --origin 0,2 --full-shape 3,4 --save-state right.state
  prints '11' merge right.state left.state
}

check_errors() {
  refuses 2 'does not apply to sum' sum x.npy --reverse
  refuses 1 'absent\x0a.npy' sum $'absent\n.npy'
  refuses 1 'truncated' sum truncated.npy
  refuses 1 'column 2' sum x.npy --view '[3]'
  refuses 1 'dims' sum x.npy --dim 2
  refuses 2 '--state' mean x.npy --dim 1 --accumulator total.npy
  refuses 1 'state' merge x.npy
}

check_everything() {
  check_reductions
  check_scans
  check_files
  check_states
  check_errors
}

make_inputs
check_everything
mkdir elsewhere
cp fortran.npy elsewhere/x.npy
BUILD_WORKING_DIRECTORY=$work/elsewhere prints '262' sum x.npy

start_server
check_everything

finish
