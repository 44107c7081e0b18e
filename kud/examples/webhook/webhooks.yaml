# Registers webhook.py as two controllers, and selects both in a group that exists.
version: emco/v2
resourceContext:
  anchor: controllers
metadata:
  name: avoid
spec:
  type: placement
  url: {{.URL}}
---
version: emco/v2
resourceContext:
  anchor: controllers
metadata:
  name: team
spec:
  type: action
  url: {{.URL}}
  priority: 10 # after the built-ins, so that their objects get the label too
---
version: emco/v2
resourceContext:
  anchor: {{.Group}}/intents
metadata:
  name: webhooks
spec:
  intent:
    avoid: {{.Avoid}}
    team: {{.Team}}
