#!/usr/bin/env bash
# info, bench, --explain, deadlines and exit statuses.
# shellcheck source=client/cli/tests/harness.sh
source client/cli/tests/harness.sh

number='[0-9.e+-]+'

check() {
  matches '.*backend +(cpu|cuda).*--max-calls +[0-9]+.*' info
  local durable=false
  if [[ ${via[0]} == --server ]]; then durable=true; fi
  matches '\{"server": .*"durable": '$durable', "limits": \{.*"max-elements": [0-9]+.*\}' info --json
  matches "reducectl: backend (cpu|cuda); plan .+; queue $number ms, transfer $number ms, compute $number ms
66" sum x.npy --verbose
  matches '.*x.npy: int8 \(4, 3\), strides \(1, 4\), 12 B.*plan .*call .*66' sum x.npy --view .T --explain
  matches "op,.*,max_ms
sum,float32,1024,(cpu|cuda),3,20(,$number){7}" bench --calls 20 --concurrency 3 --csv
  matches '\{"op": "var", "dtype": "int8", "shape": \[3, 4\], .*"p99_ms".*' bench x.npy --op var --duration 50ms --json
  refuses 1 'dims' bench --dim 1
  refuses 4 'dims' sum x.npy --dim 2 --detailed-exit-codes
  refuses 5 'absent.npy' sum absent.npy --detailed-exit-codes
}

prints "$("$reduced" --version | sed s/reduced/reducectl/)" --version
check
start_server --max-elements 2000
check
refuses 7 '--max-elements' bench --shape 2001 --detailed-exit-codes
alone=${via[1]}
via[1]+=",localhost:${alone##*:}"
prints 66 sum x.npy
refuses 4 'live on one replica' put x x.npy --detailed-exit-codes
via[1]=$alone
stop_server
refuses 1 "can't reach a server at ${via[1]}" sum x.npy
refuses 8 'without --server' sum x.npy --detailed-exit-codes
refuses 8 'reduced --listen' acc add total x.npy --detailed-exit-codes

via=(--backend "$backend")
# Sparse, and minutes of work.
npy_header '|u1' '(68719476736,)' >64GiB.npy && truncate -s +64G 64GiB.npy
refuses 9 '--timeout' logsumexp 64GiB.npy --timeout 200ms --detailed-exit-codes

finish
