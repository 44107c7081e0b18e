apiVersion: v2
name: sink
description: Answers the requests that the firewall lets through
version: 1.0.0
