kind: Scenario
name: [open
model: x
