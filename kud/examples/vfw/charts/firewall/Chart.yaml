apiVersion: v2
name: firewall
description: Passes connections from one subnet on to the sink, and drops the rest
version: 1.0.0
