#!/usr/bin/env bash
# The step of action.yml that runs coord.
set -euo pipefail

if ! command -v coord >/dev/null; then
  echo "coord is not in PATH, so it is built from the action's source."
  "$GITHUB_ACTION_PATH/dev" build
  PATH=$GITHUB_ACTION_PATH/build/bin:$PATH
fi

# xargs knows quotes but expands nothing, so a branch's name in the arguments cannot run a command.
mapfile -d '' words < <(printf %s "${ACTION_ARGS//$'\r'/}" | xargs --no-run-if-empty printf '%s\0')
if ! wait $!; then
  echo "::error::The action's args have a quote that is not closed on its line."
  exit 2
fi
unset ACTION_ARGS

report=$(mktemp -d "$RUNNER_TEMP/coord-report.XXXXXX")
echo "report=$report" >>"$GITHUB_OUTPUT"
# With exec, the signal that cancels the job reaches coord, which then writes its report.
exec coord run --state "$GITHUB_WORKSPACE/.coord" --out "$report" "${words[@]}"
