version: "2"

run:
  build-tags: [seccompgen, guest]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, exhaustive, forbidigo, gocritic, nolintlint, unconvert, unparam, wastedassign]
  settings:
    depguard:
      rules:
        processes:
          files: ["!$test", "!**/gittest/**", "!**/guardtest/**"]
          deny:
            - pkg: os/exec
              desc: only confine starts processes, and only confined ones
        git:
          files: ["!**/gitsafe/**"]
          deny:
            - pkg: github.com/go-git
              desc: all host-side git goes through gitsafe
        porcelain:
          deny:
            - pkg: github.com/go-git/go-git/v5$
              desc: Repository and Worktree obey configuration and lose work; use the plumbing packages
    exhaustive:
      explicit-exhaustive-switch: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os\.StartProcess|syscall\.(ForkExec|StartProcess|Exec)|unix\.Exec)$
          msg: only confine starts processes
        - pattern: \.BestEffort$
          msg: it succeeds with no Landlock at all
        - pattern: ^(fmt\.Print(f|ln)?|print|println)$
          msg: the engine reports events, and cmd writes to the streams that it is given
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^confine/|_test\.go$
        text: only confine starts processes
      - path: example_test\.go$
        text: the engine reports events
