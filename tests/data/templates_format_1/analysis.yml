# templates.root was filled from 400 events of tests/ntuples.py's events(1), which are not kept.
version: 1
files: events.root
tree: events
variable: met
edges: [0, 25, 50, 100]
channels:
  SR: {selection: n >= 2}
data: {}
samples:
  signal: {signal: true, weight: w, scale: 0.1}
  top: {weight: w}
systematics:
  jes:
    samples: top
    shape:
      up: {variable: met_up}
