version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - revive
    - unconvert
  exclusions:
    generated: strict

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
