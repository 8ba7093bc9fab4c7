# A brief of a page, and a page written from it.
# The lengths are those of the BLIS preset of this name, so that results compare.
prompt: {tokens: 1024, tokens_stdev: 150, tokens_min: 10, tokens_max: 2048}
output: {tokens: 1024, tokens_stdev: 200, tokens_min: 10, tokens_max: 2048}
