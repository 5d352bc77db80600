#!/usr/bin/env bash
# An outside provider for a tenant with ui.provider: ExternalAnnotation. It answers with each Service's own address, which
# suits a network where those are routed, as over a VPN. Put your own tunnel or proxy in `uri_of`.
#
#   provider.sh NAMESPACE
#
# It needs the rights to list, watch and patch Services there.
set -euo pipefail
namespace=${1:?usage: provider.sh NAMESPACE}
prefix=spark-job.alpha.apache.org

# uri_of NAME ADDRESS PORT
uri_of() { echo "http://$2:$3"; }

annotation() { echo "{.metadata.annotations.${prefix//./\\.}/$1}"; }
fields="{.metadata.name} {.spec.clusterIP} {.spec.ports[-1].port} $(annotation provideExternalUri) $(annotation resolvedExternalUri)"

# The API server ends a watch now and then.
while kubectl get services --namespace "$namespace" --watch --output "jsonpath=$fields{'\n'}"; do :; done |
  while read -r name address port asked answer; do
    if [[ $asked == true && -z $answer ]]; then
      # The job may have ended meanwhile.
      kubectl annotate service "$name" --namespace "$namespace" "$prefix/resolvedExternalUri=$(uri_of "$name" "$address" "$port")" || true
    fi
  done
