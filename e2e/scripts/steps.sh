# shellcheck shell=bash
# What the demo and the end-to-end tests both start with.
: "${repo:?}"

cluster=$repo/e2e/scripts/cluster

step() {
  local bold='' plain=''
  [[ ! -t 2 ]] || { bold=$'\e[1m' plain=$'\e[0m'; }
  printf '\n%s[%d:%02d] %s%s\n' "$bold" $((SECONDS / 60)) $((SECONDS % 60)) "$*" "$plain" >&2
}

# Shows a command, and runs it in the cluster.
run() {
  say "\$ $*"
  "$cluster" exec "$@"
}

# set_up SPARK_VERSION...
set_up() {
  local version archive
  step "Installing tools, and starting a one-node Kubernetes"
  "$cluster" up
  run kubectl get nodes

  step "Building the images, and installing the chart"
  make --no-print-directory -C "$repo" image PROFILE="${PROFILE:-release}"
  "$cluster" load "$repo/target/image.tar"
  for version in "$@"; do
    archive=$("$repo/e2e/scripts/image" spark "$version")
    say "loading localhost/spark:$version"
    "$cluster" load "$archive"
  done
  run kubectl create namespace sparktenant-system
  run kubectl label namespace sparktenant-system pod-security.kubernetes.io/enforce=restricted
  run helm install sparktenant charts/sparktenant --namespace sparktenant-system --hide-notes --wait
}
