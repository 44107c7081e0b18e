apiVersion: v2
name: shop
version: 1.0.0
appVersion: "4.1"
kubeVersion: ">=1.30.0-0"
dependencies:
  - {name: toolbox, version: 1.x.x}
  - name: store
    alias: orders
    version: 1.x.x
    import-values:
      - {child: service, parent: database}
      - driver
  - {name: store, alias: cache, version: 1.x.x, condition: cache.enabled}
  - {name: store, alias: archive, version: 1.x.x, tags: [history]}
