#!/usr/bin/env bash
# Usage: run.sh BUILD SECONDS [TARGET]...
# Fuzzes each target, or all that have a corpus, and fails if any finds something.
set -euo pipefail
cd "$1/fuzz"
seconds=$2
shift 2
mkdir -p findings

status=0
for target in ${@:-$(ls corpus)}; do
  if ../bin/statelift-fuzz --target="$target" -max_total_time="$seconds" -timeout=60 \
    -max_len=100000 -rss_limit_mb=4096 -close_fd_mask=3 -artifact_prefix="findings/$target-" \
    "corpus/$target" 2> "$target.log"; then
    echo "$target: $(grep DONE "$target.log")"
  else
    echo "$target: FAILED, as $PWD/$target.log tells"
    tail -n 60 "$target.log"
    status=1
  fi
done
exit $status
