load:
  type: poisson
  interval: 1
  stages: [{rate: 2, duration: 3}, {rate: 4, duration: 2}]
api: {type: completion, streaming: true}
data:
  type: shared_prefix
  shared_prefix:
    num_groups: 2
    num_prompts_per_group: 2
    system_prompt_len: 100
    question_len: 20
    output_len: 5
    enable_multi_turn_chat: true
