# A * has the extent of this file measured before it is read.
router:
  epp:
    replicas: 2
    flags: {refresh-metrics-interval: 1s, ha-enable-leader-election: false}
    pluginsConfigFile: own.yaml
    pluginsCustomConfig:
      own.yaml: |
        apiVersion: llm-d.ai/v1alpha1
        kind: EndpointPickerConfig
        plugins: [{type: load-aware-scorer, parameters: {threshold: 10}}]
  modelServers: {matchLabels: {app: vllm}}
  inferenceObjectives: [{name: gold, priority: 7}]
