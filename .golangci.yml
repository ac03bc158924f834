version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
  settings:
    revive:
      enable-default-rules: true
      rules:
        # delivery.DeliveryQuery is a query for a delivery.Delivery, and is released.
        - name: exported
          arguments: [disable-stuttering-check]
    depguard:
      rules:
        standard-library-only:
          list-mode: strict
          files: ["**/signing/*.go", "**/retrypolicy/*.go", "!$test"]
          allow: [$gostd]
        stores-know-no-dispatcher:
          list-mode: lax
          files: ["**/store/**", "!$test"]
          deny:
            - pkg: github.com/outhook/outhook/delivery
              desc: imports run from delivery to store, never back
            - pkg: github.com/outhook/outhook/retrypolicy
              desc: a store holds no policy
            - pkg: github.com/outhook/outhook/signing
              desc: a store holds no policy
        dispatcher-knows-no-store:
          list-mode: strict
          files: ["**/delivery/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/cenkalti/backoff/v4
            - github.com/google/uuid
            - golang.org/x/
            - github.com/outhook/outhook/delivery/internal/
            - github.com/outhook/outhook/retrypolicy$
            - github.com/outhook/outhook/signing$
            - github.com/outhook/outhook/store$
        add-ons-know-no-store:
          list-mode: lax
          files: ["**/delivery/*/**", "!**/delivery/cmd/**", "!$test"]
          deny:
            - pkg: github.com/outhook/outhook/store/
              desc: only the application, or the command, chooses a store
        # Below delivery, imports run downwards: maintain and engine, then queue, then record, then the leaves.
        maintain-knows-no-engine:
          list-mode: strict
          files: ["**/delivery/internal/maintain/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/outhook/outhook/delivery/internal/outage$
            - github.com/outhook/outhook/delivery/internal/queue$
            - github.com/outhook/outhook/delivery/internal/record$
            - github.com/outhook/outhook/store$
        the-engine-knows-no-dispatcher-and-no-wire:
          list-mode: strict
          files: ["**/delivery/internal/engine/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/cenkalti/backoff/v4
            - github.com/outhook/outhook/delivery/internal/outage$
            - github.com/outhook/outhook/delivery/internal/queue$
            - github.com/outhook/outhook/delivery/internal/record$
            - github.com/outhook/outhook/retrypolicy$
            - github.com/outhook/outhook/store$
        queue-knows-only-records:
          list-mode: strict
          files: ["**/delivery/internal/queue/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/outhook/outhook/delivery/internal/record$
            - github.com/outhook/outhook/retrypolicy$
            - github.com/outhook/outhook/store$
          deny:
            - pkg: context
              desc: the rules take values and return values
            - pkg: sync
              desc: the rules take values and return values
        record-knows-only-leaves:
          list-mode: strict
          files: ["**/delivery/internal/record/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/outhook/outhook/delivery/internal/guard$
            - github.com/outhook/outhook/delivery/internal/match$
            - github.com/outhook/outhook/signing$
            - github.com/outhook/outhook/store$
        the-wire-knows-no-store:
          list-mode: strict
          files: ["**/delivery/internal/httpsend/*.go", "**/delivery/internal/guard/*.go", "**/delivery/internal/scrub/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x/net/
            - github.com/outhook/outhook/delivery/internal/guard$
            - github.com/outhook/outhook/delivery/internal/inputcode$
            - github.com/outhook/outhook/delivery/internal/scrub$
        sqlite-driver-stays-in-its-store:
          list-mode: lax
          files: ["$all", "!$test", "!**/store/sqlite/**", "!**/examples/**"]
          deny:
            - pkg: modernc.org/sqlite
              desc: only store/sqlite links it
        a-pool-of-your-own-links-no-driver:
          list-mode: lax
          files: ["**/sqlite/sqlitepool/**", "**/sqlite/migrations/**", "!$test"]
          deny:
            - pkg: modernc.org/sqlite
              desc: it is for programs whose own driver has the same name
        mysql-driver-stays-in-its-store:
          list-mode: lax
          files: ["$all", "!$test", "!**/store/mysql/**", "!**/mysqltest/**", "!**/examples/**"]
          deny:
            - pkg: github.com/go-sql-driver/mysql
              desc: only store/mysql links it
        the-schema-library-stays-out-of-delivery:
          list-mode: lax
          files: ["$all", "!$test", "!**/delivery/catalog/**", "!**/delivery/deliverytest/**", "!**/internal/schemacheck/**"]
          deny:
            - pkg: github.com/google/jsonschema-go
              desc: only catalog and deliverytest link it
        postgres-driver-stays-in-its-store:
          list-mode: lax
          files: ["$all", "!$test", "!**/store/postgres/**", "!**/pgtest/**", "!**/examples/**"]
          deny:
            - pkg: github.com/jackc/pgx
              desc: only store/postgres links it
        opentelemetry-stays-in-telemetry:
          list-mode: lax
          files: ["$all", "!$test", "!**/delivery/telemetry/**"]
          deny:
            - pkg: go.opentelemetry.io
              desc: only delivery/telemetry links it

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
