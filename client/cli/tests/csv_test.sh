#!/usr/bin/env bash
# Tables whose reading depends on the command, and the options that settle them.
# shellcheck source=client/cli/tests/harness.sh
source client/cli/tests/harness.sh

printf 'a,b\n,\n2.0,0.0\n3.0,3.0\n' >diff.csv
printf '1.5,2,\n3.0,4,\n' >last.csv
printf 'k,v\na,1\n# 2 pencil,?\n# 3 pencil,4\nb,-999.0\nTotal,5\n' >sheet.csv

row='diff.csv: the row on line 2 is empty'
matches "reducectl: $row.*"$'\n''\[5\. 3\.\]' sum diff.csv --dim 0
matches "reducectl: $row.*"$'\n''\[\[2\.5 1\.5\]\]' mean diff.csv --dim -2 --keepdim
matches "reducectl: $row.*"$'\n''3\.0' max diff.csv
matches "reducectl: $row.*"$'\n''5\.0' sum diff.csv --view '[:, 0]'
refuses 1 "$row" argmax diff.csv --dim 0
refuses 1 "$row" count_nan diff.csv
refuses 1 "$row" sum diff.csv --dim 1
refuses 1 "$row" sum diff.csv --dim none
refuses 1 "$row" sum diff.csv --view '[1:]'
refuses 1 "$row" sum diff.csv --view '[:, 0][1:]'
refuses 1 "$row" sum diff.csv --view .T --dim 0
refuses 1 "$row" sum diff.csv --shape 2,-1 --dim 0
refuses 1 "$row" cumsum diff.csv --dim 0
refuses 1 "$row" stats diff.csv --check-finite
prints '[2 2]' argmax diff.csv --dim 0 --empty nan --skip-nan
prints '[1 1]' argmax diff.csv --dim 0 --empty skip
matches '.*2 NaN and 0 infinite.*\[exit 3\]' stats diff.csv --check-finite --empty nan

column='last.csv: line 1, column 3: the column is empty'
matches "reducectl: $column.*"$'\n''\[3\.5 7\. \]' sum last.csv --dim 1
refuses 1 "$column" sum last.csv --dim 0
refuses 1 "$column" sum last.csv --view '[:, -1]'
prints '2' count_nan last.csv --empty nan

refuses 1 '--comments keep' sum sheet.csv
settled=(--comments keep --na-values '-999,?' --columns v --skip-nan)
refuses 1 '--totals skip' sum sheet.csv "${settled[@]}"
matches '.*left out totals.*'$'\n''5\.0' sum sheet.csv "${settled[@]}" --totals skip
prints '10.0' sum sheet.csv "${settled[@]}" --totals keep
refuses 2 '--empty: "keep" is not one of' sum diff.csv --empty keep

printf '0\n5\n7\n' >total.csv
prints '[ 6. 27. 45.]' sum x.npy --dim 1 --accumulator total.csv

start_server
refuses 1 "$row" put x diff.csv
prints '' acc create total --op sum --dim 0
refuses 1 "$row" acc add total diff.csv
prints '' put x diff.csv --empty nan
prints '2' count_nan --stored x
refuses 2 '--stored excludes --na-values' sum --stored x --na-values '?'

finish
