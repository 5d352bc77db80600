# Spark names its beans <namespace>.<application>.<driver or executor id>.<source>.<metric>.
# The first rule that matches wins. The series are those that dashboards for Kubeflow's operator expect.
lowercaseOutputName: true
attrNameSnakeCase: true
rules:
  - pattern: 'metrics<name=([^.]+)\.([^.]+)\.driver\.(BlockManager|DAGScheduler|jvm|LiveListenerBus)\.([^,>]+)[^>]*><>(?i:Value)'
    name: spark_driver_$3_$4
    type: GAUGE
    labels: {app_namespace: $1, app_id: $2}
  - pattern: 'metrics<name=([^.]+)\.([^.]+)\.driver\.\S+\.StreamingMetrics\.streaming\.([^,>]+)[^>]*><>(?i:Value)'
    name: spark_streaming_driver_$3
    type: GAUGE
    labels: {app_namespace: $1, app_id: $2}
  - pattern: 'metrics<name=([^.]+)\.([^.]+)\.driver\.spark\.streaming\.(\S+)\.([^,>]+)[^>]*><>(?i:Value)'
    name: spark_structured_streaming_driver_$4
    type: GAUGE
    labels: {app_namespace: $1, app_id: $2, query_name: $3}
  - pattern: 'metrics<name=([^.]+)\.([^.]+)\.driver\.(DAGScheduler|HiveExternalCatalog|CodeGenerator|LiveListenerBus)\.([^,>]+)[^>]*><>(?i:Count)'
    name: spark_driver_$3_$4_count
    type: COUNTER
    labels: {app_namespace: $1, app_id: $2}
  - pattern: 'metrics<name=([^.]+)\.([^.]+)\.([^.]+)\.executor\.([^,>]+)[^>]*><>(?i:Value)'
    name: spark_executor_$4
    type: GAUGE
    labels: {app_namespace: $1, app_id: $2, executor_id: $3}
  - pattern: 'metrics<name=([^.]+)\.([^.]+)\.([^.]+)\.executor\.([^,>]+)[^>]*><>(?i:Count)'
    name: spark_executor_$4_count
    type: COUNTER
    labels: {app_namespace: $1, app_id: $2, executor_id: $3}
  - pattern: 'metrics<name=([^.]+)\.([^.]+)\.(\d+)\.(jvm|NettyBlockTransfer)\.([^,>]+)[^>]*><>(?i:Value)'
    name: spark_executor_$4_$5
    type: GAUGE
    labels: {app_namespace: $1, app_id: $2, executor_id: $3}
  - pattern: 'metrics<name=([^.]+)\.([^.]+)\.(\d+)\.(HiveExternalCatalog|CodeGenerator)\.([^,>]+)[^>]*><>(?i:Count)'
    name: spark_executor_$4_$5_count
    type: COUNTER
    labels: {app_namespace: $1, app_id: $2, executor_id: $3}
