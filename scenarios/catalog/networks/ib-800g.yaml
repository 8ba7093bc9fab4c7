# XDR InfiniBand with one 800 Gb/s port for each GPU: the line rate divided by 8.
Provenance: vendor_spec
InterNodeBwGBps: 100
RDMA: true
