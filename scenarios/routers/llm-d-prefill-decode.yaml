# The policy that llm-d's P/D guide recommends, and what a P/D scenario without a router file gets.
# Every request is disaggregated. Its prompt goes where its prefix is, unless the backlog there is
# too long, and otherwise to the shortest backlog. It decodes where the fewest requests are.
apiVersion: llm-d.ai/v1
kind: EndpointPickerConfig
plugins:
  - {type: disagg-profile-handler, parameters: {deciders: {prefill: always}}}
  - {type: always-disagg-pd-decider, name: always}
  - type: approx-prefix-cache-producer
  - type: inflight-load-producer
  - type: prefill-filter
  # Prompt tokens a second on one prefill instance. This is the guide's figure; use your own.
  - {type: prefix-cache-affinity-filter, parameters: {peakPrefillThroughput: 33821}}
  - type: token-load-scorer
  - type: decode-filter
  - type: active-request-scorer
schedulingProfiles:
  - name: prefill
    plugins:
      - {pluginRef: prefill-filter}
      - {pluginRef: prefix-cache-affinity-filter}
      - {pluginRef: token-load-scorer}
  - name: decode
    plugins:
      - {pluginRef: decode-filter}
      - {pluginRef: active-request-scorer}
