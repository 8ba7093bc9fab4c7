apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: running}
spec:
  scaleTargetRef: {name: colocated}
  minReplicaCount: 1
  maxReplicaCount: 4
  triggers:
    - type: prometheus
      metadata: {query: sum(llm_d_epp_request_running), threshold: "1"}
