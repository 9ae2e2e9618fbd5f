version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - errorlint
    - gocritic
    - gosec
    - misspell
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        # They follow a commit, or an error that is reported already.
        - (*database/sql.Tx).Rollback
        - (github.com/semel-go/semel/internal/store.Tx).Rollback
        - (*github.com/semel-go/semel/internal/group.Member).Rollback
    gosec:
      excludes:
        - G104 # errcheck covers it.
        - G115 # It flags every conversion to the int32 of SQLite's C interface.
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Tests and benchmarks run programs and read files that they have just made.
      - path: (_test\.go$|^bench/|^internal/testdb/)
        linters: [gosec, noctx]
      # A function literal has the signature that its place asks for.
      - text: '\$\d+ - result'
        linters: [unparam]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
