apiVersion: v2
name: emco
description: Deploys apps and network functions to many Kubernetes clusters
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
