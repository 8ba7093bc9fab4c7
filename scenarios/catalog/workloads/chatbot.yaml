# Short questions and short answers.
# The lengths are those of the BLIS preset of this name, so that results compare.
prompt: {tokens: 256, tokens_stdev: 100, tokens_min: 2, tokens_max: 800}
output: {tokens: 256, tokens_stdev: 100, tokens_min: 1, tokens_max: 1024}
