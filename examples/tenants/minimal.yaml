# A working tenant: the namespace "research", the account "spark", Pod Security baseline and network isolation.
apiVersion: sparktenant.dev/v1alpha1
kind: SparkTenant
metadata:
  name: research
spec: {}
