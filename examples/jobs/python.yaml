# A Python job with two executors, kept for a day after it ends.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: python-pi
spec:
  sparkVersion: 4.0.1
  image: apache/spark:4.0.1
  type: Python
  mainApplicationFile: local:///opt/spark/examples/src/main/python/pi.py
  arguments: ["100"]
  timeToLiveSeconds: 86400
  driver: {cores: 1, memory: 1g}
  executor: {instances: 2, cores: 1, memory: 1g}
