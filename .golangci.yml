version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # A method that implements an interface is documented there.
      - linters: [revive]
        text: "^exported: exported method"
      - linters: [unparam]
        path: _test\.go

formatters:
  enable:
    - gofumpt
    - goimports
  settings:
    gofumpt:
      module-path: terraform.local/tfsystem
    goimports:
      local-prefixes:
        - terraform.local/tfsystem

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
