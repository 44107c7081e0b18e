apiVersion: v2
name: source
description: Sends a request to the firewall every few seconds
version: 1.0.0
