# A thin front for the CMake presets, which also installs missing Debian packages unless PACKAGES=no.
PRESET ?= release
PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 60
TSAN_UNITS ?= unit_threads unit_snapshot
SUITE ?= trixie
install_packages = $(if $(filter no,$(PACKAGES)),:,scripts/install-packages)

.PHONY: all demo test test-clone test-systems test-debian bench soak sanitize fuzz lint clean
.NOTPARALLEL:

all:
	@$(install_packages) build
	cmake --preset $(PRESET) $(CMAKE_OPTIONS) >/dev/null
	cmake --build build

demo: all
	@$(install_packages) demo
	examples/demo build

test: all
	@$(install_packages) test systems
	cmake --build build --target tests
	$(PYTHON) -m pytest $(TESTS)

# The last commit, cloned, built by Clang, installed and tried.
test-clone:
	@$(install_packages) build systems clone
	$(PYTHON) -m pytest tests/packaging/from_clone.py

# The part of `make test` that depends most on glibc, the kernel and the MPI libraries.
test-systems: all
	@$(install_packages) systems
	$(PYTHON) -m pytest tests/systems

# That part and the demo, in another release of Debian.
test-debian:
	@$(install_packages) other-debian
	scripts/in-debian $(SUITE) make demo test-systems CMAKE_OPTIONS=-DBELAY_WERROR=ON

bench: all
	@$(install_packages) bench
	$(PYTHON) bench/run.py $(BENCH)

soak: all
	@$(install_packages) test
	cmake --build build --target random_program
	$(PYTHON) tests/soak/run.py $(SOAK)

# The simulators try a tenth of their seeds. Left out are the case that weighs a large job's memory, and the two long
# searches that test the simulators themselves.
sanitized = BELAY_SEED_PERCENT=10 BELAY_TEST_SEEDS=8 BELAY_PATIENCE=300 \
  GTEST_FILTER='-*TenThousandHosts*:*NoticesEachSafetyRule*:*CatchesOutputThatOvertakes*' $(PYTHON) -m pytest -n auto

sanitize:
	@$(install_packages) build sanitize
	cmake --preset asan >/dev/null
	cmake --build build-asan --target units fuzz
	BELAY_BUILD=build-asan $(sanitized) tests/test_units.py tests/fuzz/fuzzers.py
	cmake --preset tsan >/dev/null
	cmake --build build-tsan --target $(TSAN_UNITS)
	BELAY_BUILD=build-tsan $(sanitized) tests/test_units.py

fuzz:
	@$(install_packages) build sanitize
	cmake --preset asan >/dev/null
	cmake --build build-asan --target fuzz
	BELAY_BUILD=build-asan FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTHON) -m pytest -n auto tests/fuzz/fuzzers.py $(TESTS)

lint:
	@$(install_packages) build test lint
	scripts/lint

clean:
	rm -rf --one-file-system build build-*
