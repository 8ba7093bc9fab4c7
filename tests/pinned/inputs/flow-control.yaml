apiVersion: llm-d.ai/v1alpha1
kind: EndpointPickerConfig
featureGates: [flowControl]
plugins:
  - type: queue-scorer
  - {type: concurrency-detector, parameters: {maxConcurrency: 3}}
flowControl:
  maxRequests: 6
  saturationDetector: {pluginRef: concurrency-detector}
schedulingProfiles:
  - {name: default, plugins: [{pluginRef: queue-scorer}]}
