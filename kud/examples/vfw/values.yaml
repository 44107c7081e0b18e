# The project, the cluster provider and the Helm release, and the prefix of the networks' names.
Name: vfw
# The folder with source.tar.gz, firewall.tar.gz, sink.tar.gz and profile.tar.gz.
Archives: .cache/vfw
Clusters:
  - {Name: cluster1, Kubeconfig: .cache/kud/cluster1.kubeconfig}
  - {Name: cluster2, Kubeconfig: .cache/kud/cluster2.kubeconfig}

Networks:
  - {Name: outside, Subnet: 172.30.10.0/24, Gateway: 172.30.10.1/24}
  - {Name: inside, Subnet: 172.30.20.0/24, Gateway: 172.30.20.1/24}
  - {Name: management, Subnet: 172.30.30.0/24, Gateway: 172.30.30.1/24}

Apps:
  - Name: source
    Interfaces:
      - {Network: outside, Device: net1, Address: 172.30.10.20}
  - Name: firewall
    Interfaces:
      - {Network: outside, Device: net1, Address: 172.30.10.10}
      - {Network: inside, Device: net2, Address: 172.30.20.10}
      - {Network: management, Device: net3, Address: 172.30.30.10}
  - Name: sink
    Interfaces:
      - {Network: inside, Device: net1, Address: 172.30.20.20}
