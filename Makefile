# Every cargo command names the whole workspace: a subset would resolve other features, and
# so build wasmtime again.
PACKS := $(wildcard example-packs/* tests/packs/*)
RUST_PACKS := $(patsubst %/Cargo.toml,%,$(wildcard $(addsuffix /Cargo.toml,$(PACKS))))
PYTHON := .tools/python/bin
NODE := PATH="$(CURDIR)/.tools/node/bin:$(CURDIR)/tests/peers/node_modules/.bin:$$PATH"
export PYTHONDONTWRITEBYTECODE := 1

.NOTPARALLEL:
.PHONY: build engine packs demo test release crash-test upgrade-test fuzz soak dist check-install bench lint setup

build:
	cargo build --locked --workspace

# Needs clang. Commit host/engine.wasm with the change to its source.
engine: setup
	scripts/build-engine

packs: setup build
	scripts/build-packs $(PACKS)

demo: build
	scripts/build-packs example-packs/triage
	@scripts/demo

setup:
	scripts/setup-tests

# Most tests wait on other processes, so more threads than cores is faster.
test: packs
	cargo test --locked --workspace --no-fail-fast -- --test-threads=4 $(FILTER)

release:
	cargo build --locked --workspace --release

crash-test: packs release
	BINARIES=target/release CRASH_KILLS=$(or $(KILLS),10000) cargo test --locked --workspace --test e2e -- \
		--nocapture --test-threads=4 --skip pgbouncer crashes::at_random

# The last release's commit.
RELEASED := ccb18ef
target/released/bin/packhost:
	rm -rf target/released && git clone --quiet . target/released/source
	git -C target/released/source checkout --quiet $(RELEASED)
	cargo install --locked --path target/released/source/host --root target/released

upgrade-test: setup release target/released/bin/packhost
	target/release/upgrade target/released/bin/packhost tests/fixtures/0.1.0

fuzz: packs
	scripts/fuzz-parsers $(SECONDS)
	scripts/fuzz-api

soak: packs release
	target/release/soak $(MINUTES)

dist:
	$(NODE) scripts/dist

check-install: setup dist
	$(NODE) scripts/check-dist
	scripts/check-install

bench: setup release
	PACKHOST=target/release/packhost scripts/build-packs $(addprefix tests/packs/,arithmetic bench hostile probe probe-python probe-js probe-quickjs)
	test -d .tools/dbos || { $(PYTHON)/python -m venv .tools/dbos && .tools/dbos/bin/pip install --quiet dbos==3.9.0; }
	test -d .tools/bench/python || { $(PYTHON)/python -m venv .tools/bench/python && .tools/bench/python/bin/pip install --quiet pydantic-monty==1.7.0; }
	cp tests/peers/bench/package.json .tools/bench/
	$(NODE) npm install --prefix .tools/bench --ignore-scripts --legacy-peer-deps --no-audit --no-fund --loglevel error
	target/release/bench $(ROWS)

lint: setup
	scripts/build-engine --check
	cd engine && cargo fmt --all --check && PRELUDE=/dev/null CARGO_TARGET_DIR=../target/engine cargo clippy --locked -- -D warnings
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	for feature in "" service postgres cli; do \
		cargo clippy --locked --package=packhost --no-default-features --features="$$feature" -- -D warnings || exit; \
	done
	CARGO_TARGET_DIR=target/guest scripts/with-wasm cargo clippy --locked --target wasm32-unknown-unknown \
		--package=packhost-sdk $(addprefix --package=,$(notdir $(RUST_PACKS))) -- -D warnings
	.tools/actionlint
	$(PYTHON)/ruff check --no-cache .
	$(PYTHON)/ruff format --no-cache --check guest-sdk/python example-packs host/assets/templates
	cd guest-sdk/python && ../../$(PYTHON)/mypy --cache-dir ../../target/mypy
	$(NODE) oxlint --deny-warnings --ignore-pattern='**/js/types' . # tsc writes those
	rm -rf target/js-types && $(NODE) tsc --project guest-sdk/js --outDir target/js-types
	diff -ru guest-sdk/js/types target/js-types # if they differ, run tsc in guest-sdk/js
