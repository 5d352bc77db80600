# Lease renewals skip the queue of ordinary requests, so that a busy API server does not unseat every leader at once.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
{{ include "sparktenant.metadata" (list . "sparktenant-leases") }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 250
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: "*", namespace: {{ .Release.Namespace | quote }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ .Release.Namespace | quote }}]
