.PHONY: run build dist test test-postgres crash-test crash-test-postgres bench bench-postgres fuzz lint generate screenshot sample-db

# Flags for the demo, as in: make run ARGS="--addr 127.0.0.1:3000"
run: build
	.bin/atelier demo $(ARGS)

build:
	@test -e .bin/atelier || echo "The first build takes a few minutes."
	go build -o .bin/atelier ./cmd/atelier

# An archive for this machine's kind of system, since SQLite is C. It takes its name from what the binary says of itself.
dist:
	@echo "The first build of a release takes a few minutes."
	rm -rf .bin/dist && mkdir -p .bin/dist/atelier
	go build -buildvcs=auto -trimpath -ldflags '-s -w' -o .bin/dist/atelier ./cmd/atelier
	cp -R README.md docs .bin/dist/atelier
	cd .bin/dist && name="atelier_$$(atelier/atelier version | awk 'NR == 1 { gsub(/[()]/, ""); print $$2 }')_$$(go env GOOS)_$$(go env GOARCH)" && \
		mv atelier "$$name" && tar -czf "$$name.tar.gz" "$$name" && rm -r "$$name" && \
		$(if $(shell command -v sha256sum),sha256sum,shasum -a 256) "$$name.tar.gz" | tee SHA256SUMS

# With the race detector, as CI runs it: GOFLAGS=-race make test
# No result is reused, since Go's cache cannot see a change to the binary that some tests build.
test:
	go test -count=1 -parallel 4 -timeout 30m ./...

# Runs a command with ATELIER_TEST_POSTGRES set: to your own database, or else to a throwaway server from Debian's packages.
with-postgres = $(if $(ATELIER_TEST_POSTGRES),,pg_virtualenv -t -i '--encoding=UTF8 --locale=C' -o max_connections=500 -o fsync=$(1) \
	sh -c 'ATELIER_TEST_POSTGRES="postgres://$$PGUSER:$$PGPASSWORD@127.0.0.1:$$PGPORT/$$PGDATABASE?sslmode=disable" exec "$$@"' sh)

test-postgres:
	$(call with-postgres,off) go test -count=1 -timeout 30m ./models ./engine ./engine/remote ./handlers/internal/apitest ./cmd/bench ./cmd/atelier/internal/crashtest
	$(call with-postgres,off) go test -count=1 ./cmd/atelier -run 'Conformance|OnPostgreSQL'

# `test` kills the server 25 times. Another workload: make crash-test ARGS="-seed 2"
crash-test:
	go test -count=1 -v -timeout 2h ./cmd/atelier/internal/crashtest -kills 1000 $(ARGS)

# Three processes, of which one is killed or frozen at a time.
crash-test-postgres:
	$(call with-postgres,on) go test -count=1 -v -timeout 2h ./cmd/atelier/internal/crashtest -run TestKills -kills 100 $(ARGS)

bench-postgres: build
	go build -o .bin/bench ./cmd/bench
	$(call with-postgres,on) .bin/bench --runs 3 copies-1 copies-2 copies-3 ceiling-1 ceiling-3 single

# Runs the peer, which needs Node, and Atelier in turn, and prints the ratios. Then it runs Atelier's own workloads.
bench: build cmd/bench/peer/node_modules
	go build -o .bin/bench ./cmd/bench
	.bin/bench --peer cmd/bench/peer/bench.mjs --runs 5
	.bin/bench reachable watched parked w2-5000 w3-10000

# Its SQLite is compiled against Node's headers if it cannot be downloaded.
cmd/bench/peer/node_modules: cmd/bench/peer/package.json
	cd $(@D) && npm_config_nodedir="$$(node -p 'path.dirname(path.dirname(process.execPath))')" npm install --no-package-lock --no-audit --no-fund
	touch $@

FUZZTIME = 20s
fuzz:
	@git grep -oE '^func Fuzz\w+' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test "./$$(dirname "$$file")" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5x || exit; done

# A cache shared with another checkout would report that one's files, whose exemptions it may be unable to read.
lint:
	go vet ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/.bin/lint" golangci-lint run

generate:
	go tool templ generate

# Rewrites the sample databases that tests open and continue. Only for a format that has not been released.
sample-db:
	go test -count=1 ./engine ./engine/remote -run TestTheSampleOfFormat1 -rewrite-sample

# Retakes the README's picture, with chromium.
screenshot:
	CI=true ATELIER_SCREENSHOTS="$(CURDIR)/.bin/shots" go test -count=1 ./handlers -run TestOnePageHas
	cp .bin/shots/studio-light.png docs/studio.png
