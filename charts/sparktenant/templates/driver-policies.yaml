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
