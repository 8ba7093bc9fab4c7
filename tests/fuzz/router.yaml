apiVersion: llm-d.ai/v1
kind: EndpointPickerConfig
featureGates: [flowControl]
plugins:
  - type: precise-prefix-cache-producer
    name: heard
    parameters: {speculativeIndexing: true, speculativeTTL: 90ms, tokenProcessorConfig: {blockSizeTokens: 16}}
  - {type: approx-prefix-cache-producer, parameters: {autoTune: false, blockSizeTokens: 64, lruCapacityPerServer: 100, maxPrefixTokensToMatch: 512}}
  - {type: inflight-load-producer, parameters: {addEstimatedOutputTokens: true, outputRatio: 1.5}}
  - {type: prefix-cache-affinity-filter, parameters: {affinityThreshold: 0.5, maxTTFTPenaltyMs: 20, peakPrefillThroughput: 9000}}
  - {type: label-selector-filter, parameters: {matchExpressions: [{key: tier, operator: NotIn, values: [b]}]}}
  - {type: prefix-cache-scorer, parameters: {prefixMatchInfoProducerName: heard, matchLengthWeight: 0.5}}
  - {type: token-load-scorer, parameters: {queueThresholdTokens: 4000}}
  - {type: no-hit-lru-scorer, parameters: {lruSize: 8}}
  - {type: session-affinity-scorer, parameters: {strategy: session_id, sessionIdConfig: {evictionTtlSeconds: 30}}}
  - {type: concurrency-detector, name: full, parameters: {maxConcurrency: 2, headroom: 0.2}}
  - {type: utilization-detector, name: busy, parameters: {queueDepthThreshold: 2, metricsStalenessThreshold: 200ms}}
  - {type: max-saturation-detector, name: either, parameters: {detectors: [full, busy]}}
  - {type: probabilistic-admitter, parameters: {k: 40, power: 2}}
  - {type: program-aware-fairness, name: fair, parameters: {lasHalfLifeSeconds: 1, evictionTtlSeconds: 5}}
  - {type: priority-holdback-policy, name: ceilings, parameters: {minCeiling: 0.5, maxCeiling: 1}}
schedulingProfiles:
  - name: default
    plugins:
      - {pluginRef: label-selector-filter}
      - {pluginRef: prefix-cache-affinity-filter}
      - {pluginRef: prefix-cache-scorer, weight: 3}
      - {pluginRef: token-load-scorer, weight: 2}
      - {pluginRef: no-hit-lru-scorer}
      - {pluginRef: session-affinity-scorer}
flowControl:
  saturationDetector: {pluginRef: either}
  usageLimitPolicyPluginRef: ceilings
  maxBytes: 10Mi
  defaultRequestTTL: 1m30s
  enableEviction: true
  priorityBands: [{priority: 3, maxRequests: 1k, maxRequestsPerFlow: 5, fairnessPolicyRef: fair}]
