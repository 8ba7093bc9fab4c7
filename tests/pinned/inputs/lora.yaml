lora:
  adapter_capacity: 1
  adapters: [{id: law, rank: 8}, {id: code, rank: 16}]
