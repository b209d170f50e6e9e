# Every cargo command names the whole workspace: a subset would resolve other features, and
# so build wasmtime again.
EXAMPLE_PACKS := $(addprefix --package=,$(notdir $(wildcard example-packs/*)))
TEST_PACKS := $(addprefix --package=,$(notdir $(wildcard tests/packs/*)))

.NOTPARALLEL:
.PHONY: build packs demo test crash-test lint setup

build:
	cargo build --locked --workspace

packs:
	scripts/guest-cargo build --locked $(EXAMPLE_PACKS) $(TEST_PACKS)

demo: build packs
	@scripts/demo

setup:
	scripts/setup-tests

# Most tests wait on other processes, so more threads than cores is faster.
test: setup build packs
	cargo test --locked --workspace --no-fail-fast -- --test-threads=4 $(FILTER)

crash-test: setup build packs
	CRASH_KILLS=1000 cargo test --locked --workspace --test e2e -- --nocapture random_kills

lint: setup
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	scripts/guest-cargo clippy --locked --package=packhost-sdk $(EXAMPLE_PACKS) $(TEST_PACKS) -- -D warnings
	.tools/python/bin/ruff check --no-cache tests/peers
	.tools/node/bin/node tests/peers/node_modules/.bin/oxlint --deny-warnings tests/peers/*.mjs
