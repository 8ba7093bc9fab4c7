kind: ScaledObject
metadata: {name: chat}
spec:
  scaleTargetRef: {name: chat}
  minReplicaCount: 0
  maxReplicaCount: 4
  pollingInterval: 1
  cooldownPeriod: 1
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp: {stabilizationWindowSeconds: 0, tolerance: 50m, policies: [{type: Percent, value: 100, periodSeconds: 15}]}
  triggers:
    - type: prometheus
      metadata:
        query: sum(vllm:num_requests_running{pod=~"chat-.*", namespace!="a"}) / 2 or vector(0)
        threshold: "0.5"
        activationThreshold: "0"
