# What a hub runs when it is given no file. The scorers are those of llm-d's multi-cluster guide.
# The picker is not: its `max-score-picker` sends everything to one cell until the next scrape.
apiVersion: llm-d.ai/v1
kind: EndpointPickerConfig
plugins:
  - type: multicluster-kv-cache-utilization-scorer
  - type: multicluster-queue-scorer
  - type: weighted-random-picker
