# The settings of the tutorial in docs/safe-control.md.
preset: fast
steps: 80_000
cost_limit: 1 # degree-hours below 19 degrees in a day
log_info: [boiler_hours]
shield: examples/house.py:never_too_hot
baseline: examples/house.py:thermostat
eval_env_kwargs: {days: [120, 149]} # training never sees these
eval_episodes: 30
eval_every: 10_000
