version: "2"
run:
  tests: true
  timeout: 20m
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - funlen
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    funlen:
      lines: 90
      statements: -1
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
