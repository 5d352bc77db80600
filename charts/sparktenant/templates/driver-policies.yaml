{{- /* These confine the accounts that jobs run as. The manager puts their parameters on each tenant's namespace. */}}

{{- define "sparktenant.inTenantNamespaces" -}}
namespaceSelector:
      matchExpressions: [{key: sparktenant.dev/tenant, operator: Exists}]
{{- end }}

{{- define "sparktenant.accountVariables" }}
    - name: accounts
      expression: "dyn(namespaceObject.metadata).?annotations[?'sparktenant.dev/accounts'].orValue('').split(',')"
    - name: byDriver
      expression: "variables.accounts.exists(name, request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':' + name)"
{{- end -}}

{{ include "sparktenant.policy" (list . "sparktenant-driver-services") }}
spec:
  matchConstraints:
    {{ include "sparktenant.inTenantNamespaces" . }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}
  variables: {{- include "sparktenant.accountVariables" . }}
  validations:
    # externalIPs would divert other tenants' traffic, and the other types reach beyond the cluster.
    - expression: >-
        !variables.byDriver || object.spec.?type.orValue('') == 'ClusterIP' && size(object.spec.?externalIPs.orValue([])) == 0
      message: a job's account may write only Services of type ClusterIP, without externalIPs
      reason: Forbidden
---
{{ include "sparktenant.policy" (list . "sparktenant-driver-accounts") }}
spec:
  matchConstraints:
    {{ include "sparktenant.inTenantNamespaces" . }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables: {{- include "sparktenant.accountVariables" . }}
  validations:
    - expression: >-
        !dyn(namespaceObject.metadata).?annotations[?'sparktenant.dev/only-tenant-accounts'].hasValue()
        || !variables.byDriver || object.spec.?serviceAccountName.orValue('default') in variables.accounts
      message: a job's pods may run only as one of the tenant's accounts (its policy.onlyTenantAccounts)
      reason: Forbidden
---
{{- /* CEL: the images of the named pod. */}}
{{- define "sparktenant.images" -}}
({{ . }}.spec.containers + {{ . }}.spec.?initContainers.orValue([]) + {{ . }}.spec.?ephemeralContainers.orValue([])).map(c, c.?image.orValue(''))
        + {{ . }}.spec.?volumes.orValue([]).filter(v, has(v.image)).map(v, v.image.?reference.orValue(''))
{{- end }}
{{ include "sparktenant.policy" (list . "sparktenant-registries") }}
spec:
  matchConstraints:
    {{ include "sparktenant.inTenantNamespaces" . }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers]}
  variables:
    - name: allowed
      expression: "dyn(namespaceObject.metadata).?annotations[?'sparktenant.dev/allowed-registries']"
    - name: old
      expression: >-
        oldObject == null ? [] : {{ include "sparktenant.images" "dyn(oldObject)" }}
    # Only new ones, or a shorter list would block every edit of the pods that are there.
    - name: images
      expression: >-
        ({{ include "sparktenant.images" "dyn(object)" }}).filter(i, !(i in variables.old))
    # As a container runtime completes them.
    - name: names
      expression: >-
        variables.images
        .map(i, i.startsWith('index.docker.io/') ? i.substring(6) : i.matches('^(localhost|[^/]*[.:A-Z][^/]*)/') ? i : 'docker.io/' + i)
        .map(i, i.matches('^docker[.]io/[^/]*$') ? 'docker.io/library/' + i.substring(10) : i)
    - name: refused
      expression: >-
        variables.names.filter(i, !variables.allowed.value().split(',').exists(p, p != ''
          && (i == p || i.startsWith(p + '/') || p.contains('/') && (i.startsWith(p + ':') || i.startsWith(p + '@')))))
  validations:
    - expression: "!variables.allowed.hasValue() || size(variables.refused) == 0"
      message: an image is not from one of the tenant's policy.allowedRegistries
      messageExpression: >-
        "the image %s is not allowed; the tenant's policy.allowedRegistries are: %s".format([variables.refused[0], variables.allowed.value()])
      reason: Forbidden
