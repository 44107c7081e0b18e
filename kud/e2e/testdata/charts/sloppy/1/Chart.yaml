apiVersion: v1
name: sloppy
version: 1.0.0
