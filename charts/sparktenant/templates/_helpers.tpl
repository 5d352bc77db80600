{{/* Names are fixed, since a cluster has one installation and the manager binds these roles by name. */}}

{{- define "sparktenant.labels" -}}
app.kubernetes.io/name: sparktenant
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a cluster-scoped object, from (list $ NAME). */}}
{{- define "sparktenant.metadata" -}}
metadata:
  name: {{ index . 1 }}
  labels: {{- include "sparktenant.labels" (index . 0) | nindent 4 }}
{{- end }}

{{- define "sparktenant.managerMetadata" -}}
{{ include "sparktenant.metadata" (list . "sparktenant-manager") }}
    app.kubernetes.io/component: manager
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "sparktenant.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag }}
{{- end }}

{{/* The ClusterRoles that the manager may bind in a tenant's namespace. */}}
{{- define "sparktenant.tenantRoles" -}}
["sparktenant-controller", "sparktenant-developer", "sparktenant-driver", "sparktenant-proxy", "sparktenant-submitter", "sparktenant-supervisor", "sparktenant-viewer"]
{{- end }}

{{/* CEL: whether the request is the manager's. */}}
{{- define "sparktenant.isManager" -}}
request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:sparktenant-manager'
{{- end }}

{{/* A regular expression for the namespaces that no tenant may have. The values schema limits what can get into it. */}}
{{- define "sparktenant.reservedNamespaces" -}}
^({{ concat (list "kube-*" .Release.Namespace) .Values.reservedNamespaces | join "|" | replace "*" ".*" }})$
{{- end }}

{{/* The start of a ValidatingAdmissionPolicy, after its binding, from (list $ NAME). */}}
{{- define "sparktenant.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "sparktenant.metadata" . }}
spec:
  policyName: {{ index . 1 }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "sparktenant.metadata" . }}
{{- end }}

{{/* CEL: the keys in which two maps differ, as paths, from (list PREFIX NEW OLD). */}}
{{- define "sparktenant.changedKeys" -}}
{{- $new := printf "dyn(%s.orValue({}))" (index . 1) }}
{{- $old := printf "dyn(%s.orValue({}))" (index . 2) -}}
({{ $new }}.filter(k, !(k in {{ $old }}) || {{ $old }}[k] != {{ $new }}[k]) + {{ $old }}.filter(k, !(k in {{ $new }}))).map(k, '{{ index . 0 }}' + string(k))
{{- end }}
