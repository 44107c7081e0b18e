# The all-in-one server, published on loopback. docs/install.md says how to fill secrets/.
name: emco

services:
  emco:
    image: emco:dev
    build:
      context: ..
      dockerfile: deployments/Dockerfile
    command:
      - serve
      - --listen=:9015
      - --data-dir=/var/lib/emco/data
      - --token-file=/run/secrets/tokens
      - --key-file=/run/secrets/keys
      - --log-format=json
    ports: ["127.0.0.1:9015:9015"]
    volumes: ["data:/var/lib/emco"]
    secrets: [tokens, keys]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  data:

secrets:
  tokens:
    file: secrets/tokens
  keys:
    file: secrets/keys
