#!/usr/bin/env bash
# Trains examples/spirals without TensorFlow, and writes its StableHLO to the given folder.
set -euo pipefail
if (($# != 1)); then
  echo "usage: $0 FOLDER" >&2
  exit 2
fi
model=$(dirname "$0")/spirals

show() {
  echo "\$ $*"
  "$@"
}

echo "Five calls, each a compiled loop of 1000 training steps:"
show statelift run "$model" --signature train --input steps=1000 --steps 5
echo
echo "The same program as StableHLO, for XLA:"
show statelift compile "$model" -o "$1" --signature train
ls "$1"
