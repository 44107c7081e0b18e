# A group that exists, one of its apps, and the Deployment that the app's chart renders.
Group: projects/vfw/composite-apps/vfw/v1/deployment-intent-groups/edge
App: sink
Deployment: vfw-sink
# The cluster that keeps a longer history, while the others get the merge patch.
Provider: vfw
Large: cluster2
