#!/usr/bin/env bash
# Tensors stored on a server, and files that lie there.
# shellcheck source=client/cli/tests/harness.sh
source client/cli/tests/harness.sh

mkdir root
cp x.npy model.safetensors root
tail -c 12 x.npy >root/x.bin
head -c 139 x.npy >root/short.npy
{ npy_header '<u2' '(2, 2)' True && printf '\1\0\2\0\3\0\0\1'; } >root/fortran.npy
# Sparse, and ending in a 5.
npy_header '|u1' '(5368709121,)' >root/5GiB.npy && truncate -s +5G root/5GiB.npy
printf '\5' >>root/5GiB.npy
mkdir root/shards
cp model.safetensors root/shards/m-1-of-2.safetensors
safetensors 'c:I8:2:\x05\x06' >root/shards/m-2-of-2.safetensors
echo '{"weight_map": {"c": "m-2-of-2.safetensors"}}' >root/shards/last.json
start_server --data-root root
time='20[0-9-]+T[0-9:]+Z'

prints '[]' ls --json
prints '' put x x.npy
prints '[ 6 22 38]' sum --stored x --dim 1
prints '[27 15  3]' sum --stored x --view '[::-1, :3]' --dim 1
prints '0' sum --stored x --view '[0, 0]'
prints '[ 1  6 15]' cumsum --stored x --view '[:, 1]'
matches '.*x,int8,3x4,0,11,5\.5,.*' stats --stored x --csv
refuses 6 '--replace' put x x.npy --detailed-exit-codes
prints '' put x x.npy --view '[1:].T' --replace
prints '[12 14 16 18]' sum --stored x --dim 1
prints '[ 7 11]' sum --stored x --view '[-1]' --dim none
refuses 1 '--tensor' put w model.safetensors
prints '' put w model.safetensors --tensor b.w --ttl 1h
matches "name,dtype,shape,bytes,created,expires
w,bfloat16,2,4,$time,$time
x,int8,4x2,[0-9]+,$time," ls --csv
matches "name +dtype .*w +bfloat16 +2 +4 B +$time +$time" ls w
prints '' put column x.npy --view '[:, 1]'
matches '.*column,int8,3,3,.*' ls column --csv
prints '15' sum --stored column
refuses 1 'absent' rm w absent x column
prints '[]' ls --json
refuses 5 'x' sum --stored x --detailed-exit-codes

prints '[ 6 22 38]' sum --server-file x.npy --dim 1
prints '[27 15  3]' sum --server-file x.npy --view '[::-1, :3]' --dim 1
prints '0' sum --server-file x.npy --view '[0, 0]'
prints '0' sum --server-file x.npy --view '[:0]'
prints '[  4 258]' sum --server-file fortran.npy --dim 1
prints '[0 5]' max --server-file 5GiB.npy --view '[-2:]' --dim none
prints $'a.w: 10\nb.bias: 7\nb.w: 3.0' sum --server-file model.safetensors
prints "$(ctl stats model.safetensors)" stats --server-file model.safetensors
prints "$(ctl stats root/shards)" stats --server-file shards
prints '[ 5 11]' cumsum --server-file shards/ --tensor c
matches '(c: )?11' sum --server-file shards/last.json
refuses 1 'is a directory' sum --server-file shards --dtype int8 --offset 0
prints '[ 6 22 38]' sum --server-file x.bin --dtype int8 --shape -1,4 --dim 1
prints '22' sum --server-file x.npy --dtype int8 --shape 4 --offset 132
prints '' put y --server-file model.safetensors --tensor a.w
prints '10' sum --stored y
refuses 1 'has 12 bytes' sum --server-file x.bin --dtype int8 --shape 11
refuses 1 'has 12 bytes' sum --server-file x.bin --dtype int64
refuses 1 'its header says int8' sum --server-file x.npy --dtype float32
refuses 1 '--dtype' sum --server-file x.bin
refuses 1 'truncated' sum --server-file short.npy --view '[0]'
refuses 5 'absent.npy' sum --server-file absent.npy --detailed-exit-codes
refuses 1 '../x.npy' sum --server-file ../x.npy
stop_server

start_server
refuses 1 '--data-root' sum --server-file x.npy

finish
