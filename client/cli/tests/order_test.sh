#!/usr/bin/env bash
# The order statistics of reducectl.
# shellcheck source=client/cli/tests/harness.sh
source client/cli/tests/harness.sh

# 40 MiB of zeros and then as many ones, with a 7 at the end.
{ npy_header '|u1' '(83886081,)' && head -c 40M /dev/zero && head -c 40M /dev/zero | tr '\0' '\1' &&
  printf '\7'; } >long.npy

check() {
  prints '[1.5 5.5 9.5]' median x.npy --dim 1
  prints '[[ 0  4  8]
 [ 3  7 11]]' quantile x.npy --dim 1 --q 0.1,1 --method lower
  prints 5.5 trimmed_mean x.npy --fraction 0.25
  prints 5.0 approx_quantile x.npy --q 0.5
  prints 'values: [11 10]
indices: [11 10]' topk x.npy --k 2
  matches '.*"indices": .*"values": \[\[0\], \[0\], \[0\]\].*' topk x.npy --k 1 --smallest --dim 1 --json
  prints 'counts: [6 6]
edges: [ 0.   5.5 11. ]' histogram x.npy --bins 2
  prints 'counts: [1 3]
edges: [1. 2. 4.]' histogram x.npy --edges 1,2,4
  prints 'a.w: 2.5
b.bias: 7.0
b.w: 1.5' median model.safetensors
  matches '.*,infs,q0\.5,q1
x\.npy,.*,5\.5,11\.0' stats x.npy --quantiles 0.5,1 --csv

  prints '[0. 1. 7.]' quantile long.npy --q 0.25,0.5,1
  prints 'counts: [83886080        1]
edges: [0.  3.5 7. ]' histogram long.npy --bins 2
  prints 'values: [7 1]
indices: [83886080 41943040]' topk long.npy --k 2

  rm -f top.npz
  prints '' topk x.npy --k 2 -o top.npz
  prints 'indices: 21
values: 21' sum top.npz
  matches '.*the indices are left out.*' topk x.npy --k 2 -o top.npy
  ctl topk x.npy --view '[:1]' --k 2 --save-state a.state --omit-output
  prints 'values: [3 3]
indices: [3 7]' merge a.state a.state

  refuses 2 'quantile needs --q' quantile x.npy
  refuses 2 'from 0 to 1' quantile x.npy --q 1.5
  refuses 2 'different quantiles' stats x.npy --quantiles 0.5,0.50
  refuses 2 '--k applies only to topk' sum x.npy --k 1
  refuses 1 'only 12 elements' topk x.npy --k 13
  refuses 1 'sorted' histogram x.npy --edges 2,1
  refuses 1 'approx_quantile and histogram can' median x.npy --save-state b.state
}

check
start_server
check

prints '' acc create h --op histogram --bins 2 --range 0,12
ctl acc add h x.npy >/dev/null
ctl acc add h x.npy --view '[0]' >/dev/null
matches '.*counts: \[10  6\].*' acc get h

finish
