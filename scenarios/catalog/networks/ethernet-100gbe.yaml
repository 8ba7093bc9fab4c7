# Ethernet with one 100 Gb/s port for each GPU: the line rate divided by 8.
Provenance: vendor_spec
InterNodeBwGBps: 12.5
RDMA: false
