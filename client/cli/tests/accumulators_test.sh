#!/usr/bin/env bash
# reducectl acc
# shellcheck source=client/cli/tests/harness.sh
source client/cli/tests/harness.sh

safetensors 'a.w:I8:2,2:\x05\x06\x07\x08' 'b.w:BF16:2:\xa0\x40\xc0\x40' 'b.bias:U8::\x03' \
  >other.safetensors
start_server --state-dir state

generation() { ctl acc ls "$1" --csv | tail -1 | cut -d, -f6; }
# result TEXT ARGUMENT...: prints TEXT, whatever it notes on stderr.
result() { record "${*:2}" "$1" "$(ctl "${@:2}" 2>stderr || cat stderr)"; }

check_one_tensor() {
  refuses 5 'total' acc add total x.npy --detailed-exit-codes
  prints '' acc create total --op sum --dim 0
  refuses 6 'total' acc create total --op sum --detailed-exit-codes
  matches '\{"name": "total", "generation": ".+", "contributions": 0, "ids": \[\], "weight": 0, "tensors": \{\}\}' acc get total --json
  refuses 1 'no contributions' acc get total -o total.npy
  prints 'added; 1 contribution' acc add total x.npy --id one
  prints 'duplicate, already counted; 1 contribution' acc add total x.npy --id one
  prints '{"id": "one", "duplicate": true, "contributions": 1}' acc add total x.npy --id one --json
  refuses 6 'one' acc add total x.npy --id one --view '[1:]' --detailed-exit-codes
  prints 'added; 2 contributions' acc add total x.npy --view '[:1]' --weight 10
  prints $'[12 25 38 51]\nreducectl: 2 contributions in generation '"$(generation total)" acc get total
  matches '.*"contributions": 2, "ids": \[".+", "one"\], "weight": 11, "dtype": "int64", "shape": \[4\], "values": \[12, 25, 38, 51\]\}' acc get total --json
  result '' acc get total -o total.npy --save-state total.state
  prints '126' sum total.npy
  prints '[12 25 38 51]' merge total.state
}

check_rounds() {
  local first
  first=$(generation total)
  refuses 1 'nothing was reset' acc reset total -o absent/total.npy
  record 'a refused reset closes nothing' "$first" "$(generation total)"
  matches ".*run this again with --generation $first, or with none \\[exit 1\\]" acc reset total -o /dev/full
  result '[12 25 38 51]' acc get total --generation "$first"
  prints 'added; 1 contribution' acc add total x.npy
  result '[12 25 38 51]' acc reset total --generation "$first"
  matches 'duplicate.*' acc add total x.npy --id one --generation "$first"
  refuses 6 'generation' acc add total x.npy --id late --generation "$first" --detailed-exit-codes
  matches '.*"contributions": 1, "next_generation": ".+", .*\[12, 15, 18, 21\].*' acc reset total --json
  result '' acc reset total
}

check_models() {
  prints '' acc create avg --op mean --dim none --ttl 1h
  prints 'added; 1 contribution' acc add avg model.safetensors --weight 3
  prints 'added; 2 contributions' acc add avg other.safetensors
  refuses 1 '' acc add avg other.safetensors --tensor 'b.*'
  refuses 1 'nothing was reset' acc reset avg -o avg.npy
  result '' acc get avg -o avg.safetensors
  prints $'a.w:\n[[2. 3.]\n [4. 5.]]\nb.bias: 6.0\nb.w: [2. 3.]' max avg.safetensors --dim none
  result '[2. 3.]' acc get avg --tensor b.w
  matches '.*"tensors": \{"b.bias": \{[^{]*6\.0\}, "b.w": \{[^{]*\}\}\}' acc get avg --tensor 'b.*' --json
}

check_indices() {
  prints '' acc create best --op argmax
  matches 'added.*' acc add best x.npy --view '[:, 2:]' --origin 0,2 --full-shape 3,4
  matches 'added.*' acc add best x.npy --view '[:, :2]' --origin 0,0 --full-shape 3,4
  result '11' acc get best
}

check_undelivered_reset() {
  prints '' acc create lost --op sum
  matches 'added.*' acc add lost x.npy
  ctl acc reset lost >/dev/full 2>stderr && record 'a reset into /dev/full' fails succeeds
  matches 'added.*' acc add lost x.npy --weight 2
  matches '.*never delivered.*\[exit 1\]' acc reset lost --generation "$(generation lost)"
  result '66' acc reset lost
  result '132' acc reset lost
  prints '' acc rm lost
}

check_running_a_command_again() {
  prints '' acc create once --op sum
  cp x.npy a.npy
  prints 'added; 1 contribution' acc add once a.npy
  prints 'duplicate, already counted; 1 contribution' acc add once ./a.npy
  prints 'added; 2 contributions' acc add once x.npy
  prints 'added; 3 contributions' acc add once a.npy --view '[0]'
  prints 'added; 4 contributions' acc add once a.npy --view '[1]'
  prints 'added; 5 contributions' acc add once - <a.npy
  prints 'added; 6 contributions' acc add once - <a.npy
  prints 'added; 7 contributions' acc add once a.npy --id site
  refuses 1 'has counted' acc add once a.npy --id site --weight 2
  result '358' acc reset once
  matches '.*round that has closed.*duplicate, already counted; 7 contributions' acc add once a.npy
  refuses 1 '--generation' acc add once a.npy --id site
  prints 'added; 1 contribution' acc add once a.npy --id site --generation "$(generation once)"
  touch -d '1 minute ago' a.npy
  prints 'added; 2 contributions' acc add once a.npy
  prints '' acc rm once
}

check_reading_a_table_another_way() {
  local option count=0
  printf '1\n-9\n' >gaps.csv
  prints '' acc create ways --op sum --skip-nan
  for option in --no-header --na-values=-9 --na-values=1 --decimal=. --empty=nan --totals=skip; do
    matches "added; $((++count)) contributions?" acc add ways gaps.csv "$option"
    matches 'duplicate.*' acc add ways gaps.csv "$option"
  done
  result '-40.0' acc get ways
  prints '' acc rm ways
}

check_non_finite() {
  printf '1\nnan\n' >nan.csv
  prints '' acc create strict --op sum
  refuses 1 'holds a NaN' acc add strict nan.csv --no-header
  prints '' acc create lax --op sum --allow-non-finite
  matches 'added.*' acc add lax nan.csv --no-header
  prints '' acc rm strict lax
}

check_one_tensor
check_undelivered_reset
check_running_a_command_again
check_reading_a_table_another_way
check_non_finite
check_rounds
check_models
check_indices

stop_server
start_server --state-dir state
record 'the list after a restart' $'name,op,dim,contributions\navg,mean,none,2\nbest,argmax,all,2\ntotal,sum,0,0' \
  "$(ctl acc ls --csv | cut -d, -f1-4)"
prints '' acc rm avg best total
prints '[]' acc ls --json

# A robust round of models, which come back in their own dtypes.
safetensors 'a.w:I8:2,2:\x02\x03\x64\x04' 'b.w:BF16:2:\x40\x40\x00\x40' 'b.bias:U8::\x08' \
  >other.safetensors
prints '' acc create robust --op median,trimmed_mean --fraction 0.1 --like model.safetensors \
  --clip-norm 100
refuses 1 "\`like\` doesn't have" acc add robust x.npy
matches 'added.*' acc add robust model.safetensors --id one --weight 0.5
refuses 1 'only 1 of 2 contributions' acc reset robust --wait-for 2 --timeout 50ms
ctl acc reset robust --wait-for 2 --tensor median --json >round.json 2>/dev/null &
closing=$!
matches 'added.*' acc add robust other.safetensors --id two
wait "$closing"
record 'a round that waited' \
  '"ids": ["one", "two"], "weight": 1.5, "tensors": {"a.w": {"dtype": "int8", "shape": [2, 2], "values": [[2, 2], [52, 4]]}, "b.bias": {"dtype": "uint8", "shape": [], "values": 8}, "b.w": {"dtype": "bfloat16", "shape": [2], "values": [2.0, 2.0]}}}' \
  "$(grep -o '"ids".*' round.json)"
prints '' acc create both --op max,topk --k 1 --dim 0
matches 'added.*' acc add both x.npy --origin 0,0 --full-shape 3,4
matches 'max: \[ 8  9 10 11\].topk.values: .*topk.indices: .*' acc get both
prints '' acc create lean --op mean --dim none --keep-contributions
matches 'added.*' acc add lean x.npy
refuses 1 'has no state' acc get lean --save-state lean.state
refuses 2 'takes one --op' merge lean.state --op sum,mean
prints '' acc rm robust both lean

# With no --state-dir, the same command has its accumulators again.
restart() { stop_server && start_server "$@"; }
restart
prints '66' sum x.npy
record 'the folder is made at first need' absent "$([[ -e $XDG_STATE_HOME ]] || echo absent)"
prints '' acc create kept --op sum
matches 'added.*' acc add kept x.npy
restart
result '66' acc get kept
restart --state-dir none
prints '[]' acc ls --json

rm "$XDG_STATE_HOME/tensorreduce/127.0.0.1:0/accumulators/kept.acc/state.sqlite"
restart
refuses 1 'is damaged' acc get kept
matches 'reducectl: "accumulators/kept" is damaged.*\[exit 1\]' acc ls
prints '' acc rm kept

XDG_STATE_HOME=$PWD/x.npy restart
refuses 1 '--state-dir none' acc create kept --op sum
refuses 1 "can't make the folder" acc ls
prints '66' sum x.npy

finish
