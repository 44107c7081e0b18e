image: haproxy:3.2-alpine
# The subnet whose connections pass.
allow: 172.30.10.0/24
# The sink's address on the inside network.
sink: 172.30.20.20
