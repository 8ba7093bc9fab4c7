# RoCE with one 200 Gb/s port for each GPU: the line rate divided by 8.
Provenance: vendor_spec
InterNodeBwGBps: 25
RDMA: true
