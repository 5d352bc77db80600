# The platform team sets things once. The team's Owners may edit the tenant's defaults and profiles.
apiVersion: sparktenant.dev/v1alpha1
kind: SparkTenantClass
metadata:
  name: guarded
spec:
  quota:
    hard: {requests.cpu: "100", requests.memory: 400Gi}
    maxRunning: 20
    maxQueued: 500
  policy:
    defaults:
      driver:
        # A job with its own container of this name goes over this one, field by field.
        sidecars: [{name: metrics, image: "registry.example.com/platform/metrics:1"}]
    enforced:
      driver: &everywhere
        annotations: {example.com/cost-centre: data}
        podSecurityContext: {runAsNonRoot: true}
      executor: *everywhere
    scheduleDefaults: {concurrencyPolicy: Forbid}
    allowedRegistries: [docker.io/apache, registry.example.com]
    onlyTenantAccounts: true
    maxPerJob: {executors: 50}
    forbiddenPodFields: [spec.nodeName, spec.volumes.hostPath]
---
apiVersion: sparktenant.dev/v1alpha1
kind: SparkTenant
metadata:
  name: growth
spec:
  className: guarded
  policy:
    defaults: {image: "apache/spark:4.0.1", sparkVersion: 4.0.1}
    profiles:
      # A job chooses this with the annotation sparktenant.dev/profile: large.
      large:
        executor: {instances: 20, cores: 4, memory: 8g}
