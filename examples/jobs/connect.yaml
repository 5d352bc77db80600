# `kubectl get sparkconnect sql -o wide` shows the URI for SparkSession.builder.remote(...).
apiVersion: sparkoperator.k8s.io/v1alpha1
kind: SparkConnect
metadata:
  name: sql
spec:
  image: apache/spark:4.0.1
  sparkVersion: 4.0.1
  server: {memory: 2g}
  executor: {cores: 2, memory: 4g}
  dynamicAllocation: {enabled: true, maxExecutors: 10}
