version: 2
project_name: taskr

before:
  hooks:
    - go run ./cmd/internal/manual package .package

builds:
  - main: ./cmd/taskr
    env: [CGO_ENABLED=0]
    goos: [linux]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/taskr-dev/taskr/cmd/internal/cli.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files:
      - README.md
      - docs
      - { src: .package/man/*, dst: man, strip_parent: true }
      - { src: .package/taskr.*, dst: completions, strip_parent: true }

nfpms:
  - formats: [deb, rpm]
    maintainer: The taskr project
    description: Git-aware task runner that confines agents and their verification gates
    section: devel
    overrides:
      deb:
        dependencies: ["git (>= 1:2.38)"]
        scripts: { postinstall: .ci/deb/postinst, postremove: .ci/deb/postrm }
      rpm: { dependencies: ["git >= 2.38"] }
    contents:
      - { src: README.md, dst: /usr/share/doc/taskr/README.md }
      - { src: docs, dst: /usr/share/doc/taskr/docs, type: tree }
      - { src: .package/man/*, dst: /usr/share/man/man1/ }
      - { src: .package/taskr.bash, dst: /usr/share/bash-completion/completions/taskr }
      - { src: .package/taskr.zsh, dst: /usr/share/zsh/vendor-completions/_taskr, packager: deb }
      - { src: .package/taskr.zsh, dst: /usr/share/zsh/site-functions/_taskr, packager: rpm }
      - { src: .package/taskr.fish, dst: /usr/share/fish/vendor_completions.d/taskr.fish }
      - { src: .ci/deb/apparmor-profile, dst: /usr/share/taskr/apparmor-profile, packager: deb }
      - { src: task/internal/settings/taskr.schema.json, dst: /usr/share/taskr/taskr.schema.json }

checksum:
  name_template: checksums.txt

release:
  disable: true
