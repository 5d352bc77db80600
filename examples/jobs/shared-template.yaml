# One template for many jobs. This one passes Pod Security "restricted".
apiVersion: v1
kind: ConfigMap
metadata:
  name: pod-templates
data:
  restricted.yaml: |
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 185
        seccompProfile: {type: RuntimeDefault}
      # Without a name, it gets the one that Spark gives the main container of each role.
      containers:
        - securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: restricted
spec:
  sparkVersion: 4.0.1
  image: apache/spark:4.0.1
  type: Python
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  sparkConf:
    spark.kubernetes.driver.podTemplateFile: configmap://pod-templates/restricted.yaml
    spark.kubernetes.executor.podTemplateFile: configmap://pod-templates/restricted.yaml
