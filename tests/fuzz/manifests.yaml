# A * has the extent of this file measured before it is read.
kind: InferencePool
metadata: {name: chat}
spec: {selector: {matchLabels: {app: vllm}}, targetPorts: [{number: 8000}]}
---
{kind: InferenceObjective, metadata: {name: critical}, spec: {priority: 9, poolRef: {name: chat}}}
---
kind: InferenceModelRewrite
spec:
  poolRef: {name: chat}
  rules: [{targets: [{modelRewrite: old, weight: 3}, {modelRewrite: new, weight: 1}]}]
---
{kind: Node, metadata: {name: first, labels: {topology.kubernetes.io/zone: a}}}
---
kind: ConfigMap
metadata: {name: plugins}
data:
  epp.yaml: |
    apiVersion: inference.networking.x-k8s.io/v1alpha1
    kind: EndpointPickerConfig
    plugins:
      - {type: prefix-cache-scorer, parameters: {blockSizeTokens: 64, maxPrefixBlocksToMatch: 8, lruCapacityPerServer: 99}}
---
kind: Deployment
metadata: {name: epp}
spec:
  replicas: 2
  template:
    spec:
      containers:
        - name: epp
          args: [--pool-name, chat, --config-file=/config/epp.yaml, --refresh-metrics-interval=100ms]
