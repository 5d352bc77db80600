{{- /* The manager binds these in each tenant's namespace. None builds on admin or edit, which may delete NetworkPolicies. */}}

{{- define "sparktenant.viewerRules" }}
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications, sparkapplications/status, scheduledsparkapplications, scheduledsparkapplications/status]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods, pods/status, pods/log, services, persistentvolumeclaims, serviceaccounts, events, resourcequotas, limitranges]
    verbs: [get, list, watch]
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io], resources: [podgroups], verbs: [get, list, watch]}
{{- end }}

{{- define "sparktenant.submitterRules" }}
  {{- include "sparktenant.viewerRules" . }}
  - {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications], verbs: [create, update, patch, delete]}
  # Airflow labels the driver pod, and deletes it when a task is killed.
  - {apiGroups: [""], resources: [pods], verbs: [patch, delete]}
{{- end -}}

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "sparktenant.metadata" (list . "sparktenant-viewer") }}
rules:
  {{- include "sparktenant.viewerRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "sparktenant.metadata" (list . "sparktenant-submitter") }}
rules:
  {{- include "sparktenant.submitterRules" . }}
---
# Owners have this too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "sparktenant.metadata" (list . "sparktenant-developer") }}
rules:
  {{- include "sparktenant.submitterRules" . }}
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications, scheduledsparkapplications]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [configmaps, secrets, persistentvolumeclaims]
    verbs: [get, list, watch, create, update, patch, delete]
  - {apiGroups: [""], resources: [pods/exec, pods/attach, pods/portforward], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "sparktenant.metadata" (list . "sparktenant-driver") }}
rules:
  - apiGroups: [""]
    resources: [pods, services, configmaps, persistentvolumeclaims]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "sparktenant.metadata" (list . "sparktenant-controller") }}
rules:
  - {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [sparkoperator.k8s.io], resources: [scheduledsparkapplications], verbs: [get, list, watch]}
  - {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications/status, scheduledsparkapplications/status], verbs: [patch]}
  # For blockOwnerDeletion. We set no finalizers.
  - {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications/finalizers, scheduledsparkapplications/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [configmaps, services], verbs: [get, create, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, create, delete]}
  - {apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io], resources: [podgroups], verbs: [get, create, delete]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
# The manager's own rights in a tenant's namespace: to probe the webhooks with a dry run, and to drain.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "sparktenant.metadata" (list . "sparktenant-supervisor") }}
rules:
  - {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications], verbs: [list, create]}
  - {apiGroups: [""], resources: [pods], verbs: [list, deletecollection]}
