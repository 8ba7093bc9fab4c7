# Keeps a conversation where its context is cached, and spreads new ones by load.
apiVersion: llm-d.ai/v1alpha1
kind: EndpointPickerConfig
plugins:
  - type: prefix-cache-scorer
  - type: active-request-scorer
  - type: max-score-picker
schedulingProfiles:
  - name: default
    plugins:
      - {pluginRef: prefix-cache-scorer, weight: 3}
      - {pluginRef: active-request-scorer, weight: 2}
      - {pluginRef: max-score-picker}
