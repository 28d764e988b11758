# docs/development.md describes the targets.

PACKAGES   ?= ./...
RUN        ?= .
TESTFLAGS  ?=
ENGINE     ?= terraform
CASES      ?=
BENCHFLAGS ?=
SEED       ?=
WITHOUT    ?=
SHORT      ?=
JOBS       ?=
STEPS      ?=
PROVIDER   ?=
MODELFLAGS ?=
VERSION    ?= $(shell sed -n 's/^var Version = "\(.*\)"$$/\1/p' cmd/internal/version/version.go)
PLATFORMS  ?=
FUZZTIME   ?= 100000x
DIST       ?= dist

# As a release is built, so that one compilation serves every target. Only the race detector needs cgo.
export CGO_ENABLED = $(if $(findstring -race,$(TESTFLAGS)),1,0)
export GOFLAGS    := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

# $(fetch) NAME... gets the programs that are missing; $(with_tools) COMMAND finds them.
with_tools = PATH="$(CURDIR)/bin/tools:$$PATH:/usr/sbin:/sbin"
fetch      = $(with_tools) go run ./deploy/lab/tools

.PHONY: build demo test test-hosts bench chaos model microbench lint docs install dist fuzz lab docs-check docs-tools

build:
	go build -o bin/ ./cmd/...

demo: build
	@$(fetch) sshd
	@$(fetch) $(ENGINE) || $(fetch) tofu
	@$(with_tools) go run ./deploy/lab/demo -engine $(ENGINE)

# Results are not cached, as Go cannot see that they depend on the built programs and the hosts.
# Scenarios spend much of their time waiting, so more run at once than a small machine has cores. Vetting is left to lint.
test: lab
	@$(fetch) gotestsum
	-@$(fetch) ansible-playbook
	@$(with_tools) gotestsum --format-hide-empty-pkg -- -count=1 -vet=off -p=3 -parallel=4 -timeout=30m -run '$(value RUN)' $(TESTFLAGS) $(PACKAGES)

# The flavors that make test leaves out take long to build, and the virtual machine is slow.
test-hosts: export TFSYSTEM_TEST_HOSTS = all
test-hosts: lab
	@$(fetch) gotestsum
	@$(with_tools) gotestsum --format-hide-empty-pkg -- -count=1 -vet=off -p=1 -parallel=3 -timeout=1h ./jobs/... ./worker/internal/remote
	@$(with_tools) gotestsum --format-hide-empty-pkg -- -count=1 -vet=off -parallel=2 -timeout=1h \
		-run 'Scenarios/(costly|(current|redhat|hardened|doas|vm)$$)' ./cmd/terraform-provider-system

# Without Ansible, the targets that need it are not judged.
bench: lab
	-@$(fetch) ansible-playbook
	@$(with_tools) go run ./deploy/lab/bench -engine $(ENGINE) $(BENCHFLAGS) $(CASES)

chaos: lab
	@$(with_tools) go run ./deploy/lab/chaos -engine $(ENGINE) $(if $(SEED),-seed $(SEED)) $(if $(WITHOUT),-without $(WITHOUT)) $(if $(SHORT),-short) $(if $(JOBS),-jobs $(JOBS))
	$(if $(SHORT)$(WITHOUT)$(JOBS),,@$(MAKE) --no-print-directory model)

model: lab
	@$(with_tools) go run ./deploy/lab/model -engine $(ENGINE) $(if $(SEED),-seed $(SEED)) $(if $(STEPS),-steps $(STEPS)) $(if $(PROVIDER),-provider '$(PROVIDER)') $(MODELFLAGS)

microbench: lab
	$(with_tools) go test -run '^$$' -bench '$(value RUN)' -benchmem -p=1 -timeout=2h $(TESTFLAGS) $(PACKAGES)

# Go fuzzes one target at a time. It keeps an input that fails in the package's testdata, where make test finds it.
# Left to itself it spends a short run on shrinking its first new input.
fuzz:
	@for dir in $$(go list -f '{{.Dir}}' $(PACKAGES)); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9]*\)(.*/\1/p' $$dir/*.go | grep -E '$(value RUN)'); do \
			echo $$target; $(with_tools) go test -vet=off -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x $$dir || exit; \
		done; \
	done

# A program that cannot be fetched only makes its tests skip.
lab:
	@$(fetch) -image sshd ssh
	-@$(fetch) terraform tofu uv nats promtool chromium busybox strace

# A cache shared with another checkout would report that one's files, even once it is gone.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/.lint-cache
lint:
	@$(fetch) golangci-lint
	$(with_tools) golangci-lint run ./...
	go vet ./...

docs: docs-tools
	$(with_tools) go generate ./provider/... ./schemas

docs-check: docs-tools
	$(with_tools) go run ./deploy/lab/reference -check

# Another version of tfplugindocs would write other pages.
docs-tools:
	@$(fetch) terraform
	@$(fetch) -pinned tfplugindocs

install: build
	bin/tfsystem install

dist:
	go run ./deploy/lab/dist -version '$(VERSION)' -dir '$(DIST)' $(PLATFORMS)
