#!/usr/bin/env bash
# Trains a model that sorts support tickets, and tries it on new ones. `make quickstart` runs this.
set -euo pipefail
cd "$(dirname "$0")/.."

lockstep=build/bin/lockstep
model=sentence-transformers/all-MiniLM-L6-v2
example=examples/classify
output=${QUICKSTART_OUTPUT:-runs/tickets}

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

# Embedding one word downloads the model, or finds it in the cache.
if echo hello | $lockstep embed --model $model --data - > /dev/null; then
  start=(--model "$model" --eval-every 20 --best-metric loss)
else
  printf '\nCould not get %s from the hub, for the reason above, so this trains a tiny model from scratch.\n' "$model"
  printf 'With so few examples and no pretraining, expect it to make mistakes.\n'
  start=(--model examples/tiny-model --from-scratch --epochs 60 --eval-every 100 --log-every 100 --lr 0.002)
fi

show $lockstep train classify "${start[@]}" --train $example/train.csv --valid $example/valid.csv \
  --output "$output" --overwrite
show cat $example/new.txt
show $lockstep predict --model "$output" --data $example/new.txt
