global:
  registry: overridden.test
image: {name: store}
replicas: 1
persistent: true
service: {port: 7000}
exports:
  driver: {driver: sql}
