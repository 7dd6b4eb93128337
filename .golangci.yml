version: "2"
run:
  build-tags:
    - browser
    - interop
    - torture
    - limits
    - promtool
    - fulldisk
    - manual
    - deploy
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nilerr
    - revive
    - unconvert
  settings:
    misspell:
      ignore-rules:
        - mosquitto
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
