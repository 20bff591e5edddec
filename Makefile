# `make demo` and `make test` each install all that they need on Debian 12. `.ci/run` runs the rest.

CACHE := $(CURDIR)/target/cache
VENV := $(CACHE)/venv
PEERS := $(CACHE)/peers
RLRC := target/release/rlrc
# The YuNet detector is taken from beside the project if it is there, and downloaded otherwise.
FROM := $(addprefix --from ,$(wildcard ../shared/models))

export RLRC_MODELS_DIR ?= $(CACHE)/models
export RLRC_TEST_FACES ?= $(CACHE)/faces
export RLRC_TEST_PYTHON ?= $(VENV)/bin/python
export PATH := $(CACHE)/tools/bin:$(PATH):/usr/sbin

.PHONY: build deb models faces python servers demo test test-shared lint bench trial-image trial-arm64
.NOTPARALLEL:

build:
	scripts/setup.sh build
	cargo build --release --locked

deb: build
	deploy/debian/build.sh $(RLRC) target/debian

models: build
	$(RLRC) models install $(FROM)

faces:
	scripts/setup.sh build
	python3 scripts/sample_faces.py $(RLRC_TEST_FACES)

python: $(VENV)/installed

$(VENV)/installed: requirements-dev.txt
	scripts/setup.sh build
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@

# Only the console's checks need Node.js.
node_modules/installed: package-lock.json
	scripts/setup.sh ci
	npm ci --ignore-scripts --no-audit --no-fund
	touch $@

demo: models faces
	scripts/setup.sh demo
	scripts/demo.sh $(RLRC) $(RLRC_TEST_FACES) demo-output

test: models faces python
	scripts/setup.sh test
	cargo test --release --locked --no-fail-fast

# The tests that need ../shared, or servers such as PostgreSQL.
test-shared: models faces python node_modules/installed
	scripts/setup.sh ci
	cargo test --release --locked --no-fail-fast --lib --tests -- --ignored

lint: python node_modules/installed
	scripts/setup.sh ci
	cargo fmt --check
	cargo clippy --release --locked --all-targets -- -D warnings
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	npm run --silent lint
	shellcheck --external-sources .ci/run $(shell git ls-files '*.sh')
	buf lint proto
	PATH="$$PATH:$(VENV)/bin" deploy/check.sh

# Each builds in a Debian of its own, as root, and takes minutes. See docs/deployment.md.
trial-image trial-arm64: trial-%:
	deploy/trials/$*.sh

# Each benchmark measures rlrc beside its peers, on the data in ../shared. `make bench-NAME` runs
# benches/NAME.py, with any ARGS.
bench: bench-frames bench-cameras bench-sizes bench-gallery bench-calls bench-commands bench-uploads bench-video bench-managed

bench-video bench-managed: servers

servers:
	scripts/setup.sh ci

bench-console: node_modules/installed

bench-%: models $(PEERS)/installed
	$(PEERS)/bin/python benches/$*.py $(ARGS)

$(PEERS)/installed: benches/requirements.txt
	python3 -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement $<
	$(PEERS)/bin/pip install --quiet --no-deps face_recognition==1.3.0
	touch $@
