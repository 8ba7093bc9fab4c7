# One replica for every 14 requests that the router has in flight.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: running-requests
spec:
  scaleTargetRef:
    name: colocated
  minReplicaCount: 1
  maxReplicaCount: 1024
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          policies: [{type: Percent, value: 30, periodSeconds: 420}]
        scaleDown:
          stabilizationWindowSeconds: 300
          policies: [{type: Percent, value: 10, periodSeconds: 300}]
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        query: sum(llm_d_epp_request_running)
        threshold: "14"
