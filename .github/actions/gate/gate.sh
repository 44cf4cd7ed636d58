#!/usr/bin/env bash
# Turns the action's inputs, which arrive as variables, into one call of the gate.
set -euo pipefail

arguments=("$COMMAND")

# One argument for each line of an input, so an empty input gives none.
add() {
  local line
  while IFS= read -r line; do
    if [[ -n $line ]]; then arguments+=("$1$line"); fi
  done <<<"$2"
}

refuse() {
  echo "::error::$1"
  exit 2
}

names_a_producer() {
  [[ -e $1 || -n $PROFILE ]] && python -I - "$1" <<'END'
import sys
from pathlib import Path

from gate.findings import GateError
from gate.profile import Profile
from gate.generation.source import ProducerSource

try:
    sys.exit(ProducerSource.from_profile(Profile.read(Path(sys.argv[1]))).subject.kind == "sample")
except GateError:
    pass  # the gate will say what is wrong with the profile
END
}

# An input that selects files is either left out or names some.
for name in wheel file profile previous edits; do
  variable=$(tr '[:lower:]' '[:upper:]' <<<"$name")
  if [[ ${!variable} == "<none>" ]]; then
    printf -v "$variable" ''
  elif [[ ! ${!variable} =~ [^[:space:]] ]]; then
    refuse "the $name input is empty; name a path, or leave the input out"
  fi
done

# An empty release, as from a misspelt matrix key, must not turn into the default one.
suffix=
if [[ $DATAHUB != "<none>" ]]; then
  [[ $DATAHUB =~ [^[:space:]] ]] || refuse "the datahub input is empty; name a release, or leave the input out"
  arguments+=("--datahub=$DATAHUB")
  suffix="-${DATAHUB//[^0-9.]/}"
fi
# Each job of a matrix of releases needs an artifact name of its own.
echo "suffix=$suffix" >>"$GITHUB_OUTPUT"

case $STRICT in
  true) arguments+=(--strict) ;;
  false) ;;
  *) refuse "the strict input must be true or false" ;;
esac

# Every input is passed on, so that the gate refuses one that its command does not take.
add --wheel= "$WHEEL"
add --profile= "$PROFILE"
add --variant= "$VARIANT"
add --previous= "$PREVIOUS"
add --edits= "$EDITS"
add --lock= "$LOCK"
add --upstream-compose= "$UPSTREAM_COMPOSE"
add --baseline= "$BASELINE"
add --sarif= "$SARIF"

if [[ $COMMAND == check ]]; then
  arguments+=(--format=github --)
  add "" "$FILE"
else
  # Otherwise the gate would take its own sample, and pass.
  [[ -n $WHEEL$FILE ]] || names_a_producer "${PROFILE:-gms-gate.toml}" ||
    refuse "the wheel input is empty, and neither a file nor the profile takes its place"
  add --file= "$FILE"
  arguments+=("--evidence=$EVIDENCE")
  # The gate refuses a folder that already holds files, and those are not ours to publish.
  [[ -n $(ls -A -- "$EVIDENCE" 2>/dev/null) ]] || echo "fresh=true" >>"$GITHUB_OUTPUT"
fi

# With `exec`, a cancellation reaches the gate, and teardown starts.
exec gms-gate "${arguments[@]}"
