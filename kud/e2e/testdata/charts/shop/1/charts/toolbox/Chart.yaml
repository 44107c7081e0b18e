apiVersion: v2
name: toolbox
version: 1.2.0
type: library
