#!/usr/bin/env bash
# Measures random cases, the suite and the sweep beside the peers, and writes reports and charts.
# A step that fails or runs out of time keeps what it wrote, and the later steps still run.
set -uo pipefail

all_steps=(random suite small cub sweep random-peers peers sweep-peers report)
if (($# < 2)); then
  cat >&2 <<USAGE
usage: run.sh PROGRAMS OUT [STEP...]
  PROGRAMS  the folder that holds kernels and cub
  OUT       the folder for results
  STEP      some of: ${all_steps[*]} (default: all)
environment: BACKEND (cuda), SHRINK (1), RANDOM_ARGS for random_cases.py (--seed 1),
  SWEEP_ARGS for sweep.py, STEP_SECONDS (240), PYTHON (python3)
USAGE
  exit 2
fi

here=$(dirname "${BASH_SOURCE[0]}")
programs=$1
out=$2
shift 2
(($# > 0)) || set -- "${all_steps[@]}"
backend=${BACKEND:-cuda}
python=${PYTHON:-python3}
read -ra random_args <<<"${RANDOM_ARGS:---seed 1}"
read -ra sweep_args <<<"${SWEEP_ARGS:-}"

suite=(--cases "$here/kernel_cases.tsv" --shrink "${SHRINK:-1}")
# Shorter batches, as there are hundreds of cases.
random=(--cases "$out/random_cases.tsv" --batch-ms 3)
sweep=(--cases "$out/sweep_cases.tsv" --batch-ms 3)
kernels=("$programs/kernels" --backend "$backend")
peers=("$python" "$here/peers.py" --device "$backend")
report=("$python" "$here/report.py")
few_peers=torch,jax
[[ $backend == cuda ]] || few_peers=numpy,torch
failed=0

# into FILE COMMAND...: runs COMMAND with its output in FILE, and says how it went.
into() {
  local file=$1 start=$SECONDS
  shift
  timeout --kill-after=5 "${STEP_SECONDS:-240}" "$@" >"$out/$file" 2>"$out/$file.log"
  local code=$?
  echo "$file: exit $code after $((SECONDS - start)) s"
  if ((code != 0)); then
    failed=1
    grep -E -m 5 'WRONG|FAILED|^# all' "$out/$file"
    tail -n 5 "$out/$file.log"
  fi
}

for step; do
  if [[ " ${all_steps[*]} " != *" $step "* ]]; then
    printf 'unknown step %q; the steps are: %s\n' "$step" "${all_steps[*]}" >&2
    exit 2
  fi
done
mkdir -p "$out" || exit 2
if [[ " $* " == *" random"* ]]; then
  "$python" "$here/random_cases.py" "${random_args[@]}" >"$out/random_cases.tsv" || exit 2
fi
if [[ " $* " == *" sweep"* ]]; then
  "$python" "$here/sweep.py" "${sweep_args[@]}" >"$out/sweep_cases.tsv" || exit 2
fi

for step; do
  case $step in
    random) into random.tsv "${kernels[@]}" "${random[@]}" ;;
    suite) into suite.tsv "${kernels[@]}" "${suite[@]}" ;;
    small) into small.tsv "${kernels[@]}" --cases "$here/small_cases.tsv" ;;
    cub) [[ $backend != cuda ]] || into suite_cub.tsv "$programs/cub" "${suite[@]}" ;;
    sweep) into sweep.tsv "${kernels[@]}" "${sweep[@]}" ;;
    random-peers) into random_peers.tsv "${peers[@]}" "${random[@]}" --peers "$few_peers" ;;
    peers) into suite_peers.tsv "${peers[@]}" "${suite[@]}" ;;
    sweep-peers) into sweep_peers.tsv "${peers[@]}" "${sweep[@]}" --peers "$few_peers" ;;
    report)
      if [[ -s $out/random.tsv ]]; then
        of_random=(--random --cases "$out/random_cases.tsv" --ours "$out/random.tsv" --peers "$out/random_peers.tsv")
        into random_chart.log "${report[@]}" "${of_random[@]}" --chart "$out/random.svg"
        into random.md "${report[@]}" "${of_random[@]}"
        cat "$out/random.md"
      fi
      if [[ -s $out/sweep.tsv ]]; then
        into chart.log "${report[@]}" --cases "$out/sweep_cases.tsv" --ours "$out/sweep.tsv" \
          --peers "$out/sweep_peers.tsv" --chart "$out/sweep.svg"
      fi
      if [[ -s $out/suite.tsv ]]; then
        small=()
        [[ ! -s $out/small.tsv ]] || small=(--small "$out/small.tsv")
        into report.md "${report[@]}" --cases "$here/kernel_cases.tsv" --ours "$out/suite.tsv" \
          --peers "$out/suite_peers.tsv" "$out/suite_cub.tsv" "${small[@]}"
        cat "$out/report.md"
      fi
      ;;
  esac
done
find "$out" -maxdepth 1 -name '*.log' -empty -delete
exit "$failed"
