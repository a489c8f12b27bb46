#!/usr/bin/env bash
# The command of an agent's pod. Its arguments are the agent's command line. If COORD_POD_SOURCE is set, it first
# gets the agent from the coordinator: it holds a port, a token, the SHA-256 of the bundle, and the hosts to try.

key=$COORD_POD_KEY
read -r port token digest hosts <<<"${COORD_POD_SOURCE:-}"
# JAX would take the index for a rank.
unset COORD_POD_KEY COORD_POD_SOURCE JOB_COMPLETION_INDEX

fail() {
  echo "coord-agent: $2" >&2
  exit "$1"
}

download_from() {
  # Without a limit, a firewall that drops packets would cost minutes.
  # shellcheck disable=SC2016
  timeout 3 bash -c ': <"/dev/tcp/$0/$1"' "$1" "$port" &&
    { echo "$token" >&3 && timeout 600 cat <&3 >"$folder/bundle"; } 3<>"/dev/tcp/$1/$port" &&
    [[ $(sha256sum <"$folder/bundle") == "$digest"* ]]
}

download() {
  local host
  # A new pod's network may take a moment to let anything out.
  while ((SECONDS < 8)); do
    for host in $hosts; do download_from "$host" 2>/dev/null && return; done
    sleep 1
  done
  return 1
}

unpack() {
  local size name output
  mkdir "$folder/bin" "$folder/lib" && ln -s ../lib "$folder/bin/coord-libraries"
  while read -r size name; do head -c "$size" >"$folder/$name"; done <"$folder/bundle"
  rm "$folder/bundle"
  chmod +x "$program"
  # The image's GPU libraries may need a newer C++ library than the agent's, so the image's goes first.
  mkdir "$folder/spare" && mv "$folder"/lib/lib{stdc++,gcc_s}.so* "$folder/spare" 2>/dev/null
  "$program" --version &>/dev/null && return
  mv "$folder"/spare/* "$folder/lib" 2>/dev/null
  output=$("$program" --version 2>&1) ||
    fail 2 "the coordinator's agent cannot run in this image (${output%%$'\n'*}). Run coord from its portable \
tarball, or add coord to the image and give --agent"
}

program=$1
shift
trap 'exit 143' TERM
if [[ -n $hosts ]]; then
  for tool in timeout sha256sum head; do
    command -v $tool >/dev/null || fail 2 "the image has no $tool. Add coreutils, or add coord and give --agent"
  done
  folder=$(mktemp -d) || fail 2 "the pod has no temporary folder. Mount an emptyDir at /tmp"
  trap 'rm -rf "$folder"' EXIT
  program=$folder/bin/coord-agent
  download || fail 69 "cannot reach the coordinator"
  unpack
fi
command -v "$program" >/dev/null || fail 2 "the image has no $program. Leave --agent out to have it sent"

# An agent that is told to stop hands its work back and succeeds, but the Job replaces only a pod that fails.
"$program" "$@" <<<"$key" &
agent=$!
trap 'kill "$agent"; wait "$agent"; exit 143' TERM
wait "$agent"
