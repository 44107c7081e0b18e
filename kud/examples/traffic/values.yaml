# The project, the cluster provider and the Helm release.
Name: shop
Clusters:
  - {Name: cluster1, Kubeconfig: .cache/kud/cluster1.kubeconfig}
  - {Name: cluster2, Kubeconfig: .cache/kud/cluster2.kubeconfig}
Apps: [web, db]
