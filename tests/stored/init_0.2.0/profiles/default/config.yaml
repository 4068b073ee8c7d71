cores: all
# A killed run can simply be started again: outputs appear whole or not at all, and the recipe has its own lock.
rerun-incomplete: true
nolock: true
scheduler: greedy
quiet: [host]
