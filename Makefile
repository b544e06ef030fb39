BUILD ?= build
JOBS ?= $(shell nproc)
# The benchmarks to run, by their folders in bench/.
BENCH ?= $(notdir $(patsubst %/run.py,%,$(wildcard bench/*/run.py)))

.PHONY: all setup configure build demo package prove-install test test-arm64 sanitize no-unity interop bench fuzz soak lint clean
.NOTPARALLEL:

all: build

setup:
	@scripts/setup build

configure: setup
	@test -f $(BUILD)/build.ninja || cmake -B $(BUILD) -G Ninja

build: configure
	@cmake --build $(BUILD) -j $(JOBS) --target warmroute

demo: build
	@$(BUILD)/warmroute demo $(ARGS)

package: setup
	@scripts/setup package
	@JOBS=$(JOBS) scripts/build-with-profile
	@scripts/package build-package $(BUILD)/packages

prove-install:
	@scripts/setup prove
	@scripts/prove-install $(ARGS)

test: configure
	@scripts/setup test
	@cmake --build $(BUILD) -j $(JOBS)
	@ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure
	@WARMROUTE_BINARY=$(abspath $(BUILD))/warmroute \
	  "$$(scripts/venv tests/requirements.txt)/bin/pytest" -q -n $(JOBS) tests/e2e

sanitize: setup
	@scripts/setup test sanitize
	@scripts/sanitize address,undefined
	@scripts/sanitize thread

# A unity batch hides a missing include if an earlier file of the batch has it. So this checks each
# file alone, without making code or linking.
no-unity: setup
	@cmake -B build-no-unity -G Ninja -DCMAKE_UNITY_BUILD=OFF -DCMAKE_BUILD_TYPE=None \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=$(CURDIR)/scripts/syntax-only \
	  -DWARMROUTE_TESTS=OFF -DWARMROUTE_BENCHMARKS=OFF
	@ninja -C build-no-unity -t targets all | grep -o '^src/.*\.cpp\.o' | \
	  xargs ninja -C build-no-unity -j $(JOBS) -k 0

test-arm64: setup
	@scripts/setup test arm64
	@scripts/test-arm64

interop: build
	@scripts/interop $(ARGS)

bench: build
	@scripts/setup bench
	@cmake --build $(BUILD) -j $(JOBS) --target benchmarks
	@python="$$(scripts/venv tests/requirements.txt)/bin/python"; missed=0; \
	for name in $(BENCH); do \
	  PYTHONPATH=bench:tests "$$python" bench/$$name/run.py $(ARGS) || missed=1; \
	done; exit $$missed

fuzz: setup
	@scripts/setup fuzz
	@scripts/fuzz $(or $(FUZZ_SECONDS),600) $(ARGS)

soak: build
	@PYTHONPATH=bench:tests "$$(scripts/venv tests/requirements.txt)/bin/python" -m soak.soak $(ARGS)

lint: configure
	@scripts/setup lint
	@scripts/lint

clean:
	rm -rf $(BUILD)
