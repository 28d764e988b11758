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

# $(fetch) NAME... gets the programs that are missing; $(with_tools) COMMAND finds them.
with_tools = PATH="$(CURDIR)/bin/tools:$$PATH:/usr/sbin:/sbin"
fetch      = $(with_tools) go run ./deploy/lab/tools

.PHONY: build demo test bench chaos microbench lint docs install lab docs-check docs-tools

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
	@$(with_tools) gotestsum --format-hide-empty-pkg -- -count=1 -vet=off -p=3 -parallel=4 -timeout=30m -run '$(value RUN)' $(TESTFLAGS) $(PACKAGES)

# Without Ansible, the targets that need it are not judged.
bench: lab
	-@$(fetch) ansible-playbook
	@$(with_tools) go run ./deploy/lab/bench -engine $(ENGINE) $(BENCHFLAGS) $(CASES)

chaos: lab
	@$(with_tools) go run ./deploy/lab/chaos -engine $(ENGINE) $(if $(SEED),-seed $(SEED)) $(if $(WITHOUT),-without $(WITHOUT)) $(if $(SHORT),-short)

microbench: lab
	$(with_tools) go test -run '^$$' -bench '$(value RUN)' -benchmem -p=1 -timeout=2h $(TESTFLAGS) $(PACKAGES)

# A program that cannot be fetched only makes its tests skip.
lab:
	@$(fetch) -image sshd ssh
	-@$(fetch) terraform tofu uv nats chromium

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
