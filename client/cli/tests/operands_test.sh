#!/usr/bin/env bash
# The operands of reducectl, and its diff.
# shellcheck source=client/cli/tests/harness.sh
source client/cli/tests/harness.sh

{ npy_header '|b1' '(4,)' && printf '\1\0\0\1'; } >mask.npy
{ npy_header '|u1' '(3,)' && printf '\2\0\2'; } >labels.npy
printf '%s\n' 1 0 3 >weights.csv
{ npy_header '|u1' '(20971521,)' && head -c 20M /dev/zero && printf '\7'; } >long.npy
{ npy_header '|u1' '(20971521,)' && printf '\1' && head -c 20M /dev/zero; } >other.npy
safetensors 'a.w:I8:2,2:\x01\x02\x03\x04' 'b.w:I8:2:\x01\x03' 'c:U8::\x07' >changed.safetensors
printf '%s\n' 1 -inf 3 0 >infinite.csv
printf '%s\n' 1 -inf 3 1e-3 >near.csv
printf '%s\n' 3e200 0 >huge.csv
printf '%s\n' 3e200 4e200 >huger.csv
printf '%s\n' 0.1 0.2 >tenths.csv
safetensors 'a.w:I8:2:\x01\x02' >partial.safetensors
{ npy_header '|u1' '(2097153, 3)' && printf '\0\1' && head -c 6291457 /dev/zero; } >c.npy
{ npy_header '|u1' '(2097153, 3)' True && printf '\0\1' && head -c 6291457 /dev/zero; } >f.npy

check() {
  prints '[1.5 5.5 9.5]' mean x.npy --dim 1 --where mask.npy
  prints 5.5 median x.npy --where mask.npy
  prints '[6. 7. 8. 9.]' mean x.npy --dim 0 --weights weights.csv
  prints 0 absmax x.npy --minus x.npy
  prints -1 min long.npy --minus other.npy
  prints '[[ 4  5  6  7]
 [ 0  0  0  0]
 [ 8 10 12 14]]' sum x.npy --dim 0 --by labels.npy
  matches '\[\[1 1 1 1\].*\[0 0 0 0\]\]' count x.npy --dim 0 --by labels.npy --groups 4
  ctl mean x.npy --where mask.npy --save-state a.state --omit-output
  prints 5.5 merge a.state a.state
  prints 0.0 absmax tenths.csv --dtype float32 --minus tenths.csv
  prints 10.0 sum weights.csv --weights weights.csv
  prints 2.0 abssum labels.npy --minus weights.csv

  refuses 1 'none is named "b.w"' sum model.safetensors --tensor b.w --minus partial.safetensors
  refuses 1 'where is of int8' sum x.npy --where x.npy
  refuses 1 'minus has shape' sum x.npy --minus labels.npy
  refuses 1 'label 2, but groups is 2' sum x.npy --dim 0 --by labels.npy --groups 2
  refuses 1 'missing.npy' sum x.npy --where missing.npy
  refuses 2 '--groups' sum x.npy --groups 2
  refuses 2 '--where' cumsum x.npy --where mask.npy

  matches 'name,dtype,shape,max_abs,rel_l2,cosine,unequal,mismatch
a\.w,int8,.*,0\.0,0\.0,1\.0,0,
b\.bias,uint8,.*,,,,,"only in a"
b\.w,bfloat16,.*,1\.0,0\.3162277.*,0\.989949.*,1,"dtype int8 in b"
c,uint8,.*,"only in b"' diff model.safetensors changed.safetensors --csv
  matches '.*b\.w.*a\.w.*' diff model.safetensors changed.safetensors --tensor '*.w' --sort
  matches '.*,7\.0,7\.0710678.*,0\.0,2,' diff long.npy other.npy --csv
  matches '.*b\.w.*' diff model.safetensors changed.safetensors --tensor '*.w' --atol 1
  matches '.*1 of 2 tensors, such as b\.w \[exit 3\]' \
    diff model.safetensors changed.safetensors --tensor '*.w' --rtol 0.3
  matches '.*2 of 4 tensors.* \[exit 3\]' diff model.safetensors changed.safetensors --atol 9
  matches '.*,0\.001,0\.000316.*,0\.99999.*,1,' diff infinite.csv near.csv --csv --rtol 1e-3
  matches '.*,4e\+200,0\.(8|79999).*,0\.(6|59999).*,1,' diff huge.csv huger.csv --csv
  matches '.*,1\.0,1\.41421.*,0\.0,2,' diff c.npy f.npy --view '[::-1]' --csv
  matches '.*b\.w,.*shape \(2,\) in b"?' diff x.npy model.safetensors --tensor b.w --csv
  refuses 1 '3 tensors' diff x.npy model.safetensors
  refuses 2 'B is required' diff x.npy
}

check
start_server
check
ctl acc create masked --op mean --dim 1
ctl acc add masked x.npy --where mask.npy >/dev/null
matches '.*\[1\.5 5\.5 9\.5\].*' acc get masked
finish
