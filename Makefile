# A thin front for the CMake presets, which also installs missing Debian packages.
PRESET ?= release
PYTHON ?= /usr/bin/python3

.PHONY: all demo test bench soak lint clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	cmake --preset $(PRESET) >/dev/null
	cmake --build build

demo: all
	@scripts/install-packages demo
	examples/demo build

test: all
	@scripts/install-packages test
	cmake --build build --target tests
	$(PYTHON) -m pytest $(TESTS)

bench: all
	@scripts/install-packages bench
	$(PYTHON) bench/run.py $(BENCH)

soak: all
	@scripts/install-packages test
	cmake --build build --target random_program
	$(PYTHON) tests/soak/run.py $(SOAK)

lint:
	@scripts/install-packages build test lint
	scripts/lint

clean:
	rm -rf build build-*
