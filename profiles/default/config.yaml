cores: all
# A killed run can be restarted without cleanup: outputs are written atomically, and the recipe takes its own lock.
rerun-incomplete: true
nolock: true
scheduler: greedy
quiet: [host]
