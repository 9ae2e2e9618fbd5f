MODULES := compat . bench
LINT := bin/golangci-lint
LINT_VERSION := v2.12.2
# A cache that checkouts share reports another checkout's paths, which no exclusion matches.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

.PHONY: build test race lint simulate bench dist

build:
	go build -o bin/semel ./cmd/semel

# Tests mostly wait, so more run at once than there are cores. make lint has the vet checks.
GO_TEST := go test -p 4 -vet=off -timeout 10m

# FLAGS goes to the main module's go test, as in: make test FLAGS=-race
test:
	$(GO_TEST) $(FLAGS) ./...
	cd compat && $(GO_TEST) ./...
	@[ -n "$$SEMEL_TEST_POSTGRES" ] || command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || \
		printf '\n%s\n%s\n\n' '*** THE POSTGRESQL TESTS WERE SKIPPED ***' \
		"Install the package postgresql, or set SEMEL_TEST_POSTGRES to a server's URL."
	@command -v pgbouncer >/dev/null || [ -x /usr/sbin/pgbouncer ] || \
		printf '\n%s\n\n' '*** THE PGBOUNCER TESTS WERE SKIPPED: install the package pgbouncer ***'

# Where requests share the most. The whole suite takes several times as long under the detector.
race:
	$(GO_TEST) -race ./internal/group ./runner ./sqlite
	$(GO_TEST) -race ./postgres -run 'Lane|Member|Savepoint'

lint: $(LINT)
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt on: $$unformatted"; exit 1; }
	set -e; for module in $(MODULES); do (cd $$module && $(abspath $(LINT)) run ./...); done

$(LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

simulate:
	go test ./internal/simulation -run TestSimulation -operations 1000000 -v -timeout 3h

# FLAGS goes to the benchmark, as in: make bench FLAGS='-run HTTP'
bench:
	cd bench && go run . $(FLAGS)

# Archives in dist/, as in: make dist VERSION=v1.2.3 PLATFORMS=linux/amd64
VERSION = $(shell git describe --tags --always --dirty)
PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
dist:
	scripts/dist '$(VERSION)' $(PLATFORMS)
