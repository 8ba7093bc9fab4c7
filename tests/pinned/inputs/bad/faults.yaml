version: 2
faults:
  - {at: soon, rack: 0}
