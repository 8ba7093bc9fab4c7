# Chat turns with the wide spread of ShareGPT.
# The lengths are those of the BLIS preset of this name, so that results compare.
prompt: {tokens: 208, tokens_stdev: 231, tokens_min: 4, tokens_max: 1013}
output: {tokens: 185, tokens_stdev: 190, tokens_min: 4, tokens_max: 979}
