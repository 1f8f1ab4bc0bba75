#!/usr/bin/env bash
# reducectl stats
# shellcheck source=client/cli/tests/harness.sh
source client/cli/tests/harness.sh

header=name,dtype,shape,min,max,mean,std,absmax,norm,zeros,nans,infs
safetensors 'int:I8:2:\x80\x00' 'bool:BOOL:4:\x01\x01\x01\x01' 'empty:F32:0,2:' \
  'big:U64::\xff\xff\xff\xff\xff\xff\xff\xff' >kinds.safetensors
# [0, nan, -2], [1, -inf] and [3]
safetensors 'nan:F16:3:\x00\x00\x00\x7e\x00\xc0' 'inf:F16:2:\x00\x3c\x00\xfc' \
  'good:F16:1:\x00\x42' >broken.safetensors
safetensors '=1+\u001b:U8::\x01' >hostile.safetensors
safetensors 'odd:C64::\x00\x00\x00\x00\x00\x00\x00\x00' 'good:U8::\x01' >complex.safetensors

check() {
  prints 'name   dtype  shape  min  max  mean      std  absmax     norm  zeros  nans  infs
x.npy  int8   3x4      0   11   5.5  3.45205      11  22.4944      1     0     0' stats x.npy
  prints "$header
bool,bool,4,1,1,1.0,0.0,1,2.0,0,0,0
empty,float32,0x2,,,,,0,0.0,0,0,0
int,int8,2,-128,0,-64.0,64.0,128,128.0,1,0,0" stats kinds.safetensors --csv --check-finite --tensor '[ie]*' --tensor bool
  matches '.*"shape": \[\], "min": 18446744073709551615, .*"absmax": 18446744073709551615, .*' \
    stats kinds.safetensors --tensor big --json
  matches '.*,4\.0,4\.0,8,.*' stats x.npy --view '[:, 0]' --correction 1 --csv

  prints "$header
good,float16,1,3.0,3.0,3.0,0.0,3.0,3.0,0,0,0
inf,float16,2,-inf,1.0,-inf,nan,inf,inf,0,0,1
nan,float16,3,nan,nan,nan,nan,nan,nan,1,1,0" stats broken.safetensors --csv
  prints "$header
nan,float16,3,-2.0,0.0,-1.0,1.0,2.0,2.0,1,1,0" stats broken.safetensors --tensor nan --skip-nan --csv
  rm -f out.csv
  prints 'reducectl: inf: 0 NaN and 1 infinite, of 2 elements
reducectl: nan: 1 NaN and 0 infinite, of 3 elements
reducectl: not finite: 2 of 3 tensors [exit 3]' stats broken.safetensors --check-finite --skip-nan -o out.csv
  record 'the table is written all the same' 4 "$(wc -l <out.csv)"

  prints "$header
'=1+\\x1b,uint8,scalar,1,1,1.0,0.0,1,1.0,0,0,0" stats hostile.safetensors --csv
  matches '.*=1\+\\x1b  uint8.*' stats hostile.safetensors
  matches '.*good,uint8.*odd.*left out of the table: 1 of 2 tensors \[exit 1\]' stats complex.safetensors --csv
  refuses 2 '.csv or .json' stats x.npy -o stats.npy
}

check
start_server
check

# More tensors than one call takes.
{
  json=$(for i in {0..1099}; do printf ',"t%d":{"dtype":"U8","shape":[],"data_offsets":[%d,%d]}' "$i" "$i" $((i + 1)); done)
  printf '\0\0\2\0\0\0\0\0%-131072s' "{${json#,}}"
  head -c 1099 /dev/zero && printf '\11'
} >many.safetensors
record 'the last of many' 't1099,uint8,scalar,9,9,9.0,0.0,9,9.0,0,0,0' \
  "$(ctl stats many.safetensors --csv | sed -n '1101,$p')"

finish
