GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)

.PHONY: build run ha cluster test race lint console console-lint limits interop interop-lint bench bench-failover fuzz torture torture-ha torture-cluster promtool fulldisk install dist manual deploy

build:
	CGO_ENABLED=0 go build -o bin/sluice ./cmd/sluice

# Pass flags as in: make run ARGS="--mqtt-port 1884"
run: build
	exec bin/sluice serve $(ARGS)

# Three nodes of a high-availability group on 127.0.0.1 to 127.0.0.3; see docs/ha.md.
ha: build
	exec deploy/three-nodes.sh ha $(ARGS)

# Three members of a cluster, likewise; see docs/cluster.md.
cluster: build
	exec deploy/three-nodes.sh cluster $(ARGS)

PREFIX ?= $(HOME)/.local
install: build
	install -d "$(PREFIX)/bin"
	install bin/sluice "$(PREFIX)/bin"

# An archive for each platform, and their checksums. See docs/deploy.md.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
dist:
	deploy/dist.sh "$(VERSION)" $(PLATFORMS)

# Never from Go's test cache, which cannot see that the binary under test has changed.
# That is linked once for all packages, and go vet is left to lint.
test:
	go build $(RACE) -ldflags=-w -o bin/tested/sluice ./cmd/sluice
	SLUICE_TEST_BINARY="$(CURDIR)/bin/tested/sluice" go test $(RACE) -vet=off -count=1 ./...

# The same under the race detector, which needs a C compiler on Linux and over twice the time.
race:
	GORACE=atexit_sleep_ms=0 $(MAKE) test RACE=-race

lint: $(GOLANGCI_LINT)
	go vet -tags profile,browser,interop,torture,limits,promtool,fulldisk,manual,deploy ./...
	GOOS=windows go vet ./spool/...
	GOOS=darwin go vet ./spool/...
	$(GOLANGCI_LINT) run

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

# Other projects' clients against the binary. Needs more than Go; see docs/interop.md.
interop:
	$(MAKE) -C integration/interop test

interop-lint:
	$(MAKE) -C integration/interop lint

# The metrics, alert rules and dashboard under Prometheus's promtool, from PATH or bin.
promtool:
	PATH="$$PATH:$(CURDIR)/bin" go test -count=1 -tags promtool -run Promtool ./integration/admin

# The tests of limits that take long or measure memory, which the race detector would multiply.
limits:
	go test -v -count=1 -tags limits ./integration/limits
	go test -count=1 -tags limits -run TenThousand ./integration/admin

# The binary on a small disk that fills up. Needs Linux, with user namespaces.
fulldisk:
	unshare --map-root-user --mount go test -count=1 -tags fulldisk -run FullDisk ./integration/storage

# The README's and the tutorial's commands, in a network of their own. The build fetches the modules first.
manual: build
	unshare --map-root-user --net go test -count=1 -timeout 30m -tags manual ./integration/manual

# The files in deploy, under their own tools from PATH or bin. See docs/deploy.md.
deploy: build
	PATH="$(CURDIR)/bin/deploy-tools/bin:$$PATH:$(CURDIR)/bin" unshare --map-root-user --net go test -count=1 -tags deploy ./integration/deploy

# The web console in headless Chromium, which is on PATH or in CHROMIUM.
console:
	go test -count=1 -tags browser ./integration/console

# Needs Node.js.
console-lint:
	cd protocols/admin/console && npm ci --ignore-scripts --no-audit --no-fund && npm run lint

# Beside other brokers, which it installs into PEERS with Go and micromamba. See docs/performance.md.
PEERS ?= bin/peers
BENCHED := bin/sluice$(if $(PROFILE),-profiled)
bench:
	CGO_ENABLED=0 go build $(if $(PROFILE),-tags profile) -o $(BENCHED) ./cmd/sluice
	integration/peers/install.sh "$(PEERS)"
	go run ./integration/peers -sluice $(BENCHED) -installed "$(PEERS)" -profile "$(PROFILE)" $(ARGS)

# How long a group takes to replace its leader, and to rebuild a node. Writes about 4 GB.
bench-failover:
	go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./integration/failover

# Each fuzz target in turn; FUZZ picks some by their "package name". See docs/testing.md.
FUZZTIME ?= 10s
FUZZ ?= .
fuzz:
	@grep -rEo --include='*_test.go' '^func Fuzz[[:alnum:]_]*' . | sed -E 's|/[^/]*:func | |' | sort | grep -E -- '$(FUZZ)' | { \
	summary=; status=0; \
	while read -r package name; do \
		echo "=== $$package $$name"; \
		if go test $$package -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1x $(FUZZFLAGS); \
		then result='ok  '; else result=FAIL; status=1; fi; \
		summary="$$summary\n$$result $$package $$name"; \
	done; \
	[ -n "$$summary" ] || { echo 'no fuzz target matches $(FUZZ)' >&2; exit 1; }; \
	printf '\n%s of fuzzing for each:%b\n' '$(FUZZTIME)' "$$summary"; exit $$status; }

# Kills, cuts and stalls under load on all four protocols. See docs/testing.md.
KILLS ?= 200
SEED ?= 0
PACE ?= 30ms
torture:
	go test -tags torture -v -count=1 -timeout $$((300 + 6 * $(KILLS)))s ./integration/torture -run Kills -kills $(KILLS) -seed $(SEED) -pace $(PACE)

# The same traffic on a group of three, through kills, pauses, partitions and wiped disks.
FAULTS ?= 100
torture-ha:
	go test -tags torture -v -count=1 -timeout $$((300 + 20 * $(FAULTS)))s ./integration/torture -run Group -faults $(FAULTS) -seed $(SEED) -pace $(PACE)

# The same on a cluster of three, with publishers and consumers on different members.
torture-cluster:
	go test -tags torture -v -count=1 -timeout $$((300 + 30 * $(FAULTS)))s ./integration/torture -run Cluster -faults $(FAULTS) -seed $(SEED) -pace $(PACE)
	go test -tags torture -count=1 ./integration/cluster
