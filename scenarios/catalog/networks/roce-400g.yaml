# RoCE with one 400 Gb/s port for each GPU: the line rate divided by 8.
Provenance: vendor_spec
InterNodeBwGBps: 50
RDMA: true
