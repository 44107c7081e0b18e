image: busybox:1.37
# The firewall's address on the outside network.
firewall: 172.30.10.10
