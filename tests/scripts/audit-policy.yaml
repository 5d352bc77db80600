# The requests of the manager and the controllers, and nobody else's.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  # A driver's labels say which attempt it belongs to.
  - level: Request
    userGroups: ["system:serviceaccounts:sparktenant-system"]
    verbs: [create]
    resources: [{group: "", resources: [pods]}]
  - level: Metadata
    userGroups: ["system:serviceaccounts:sparktenant-system"]
