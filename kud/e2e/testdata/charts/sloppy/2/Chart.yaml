apiVersion: v2
name: sloppy
version: 2.0.0
