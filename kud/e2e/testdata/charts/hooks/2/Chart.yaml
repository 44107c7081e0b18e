apiVersion: v2
name: hooks
version: 2.0.0
