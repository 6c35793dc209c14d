# A thin front for the CMake presets, which also installs missing Debian packages unless PACKAGES=no.
PRESET ?= release
PYTHON ?= /usr/bin/python3
SUITE ?= trixie
install_packages = $(if $(filter no,$(PACKAGES)),:,scripts/install-packages)

.PHONY: all demo test test-clone test-systems test-debian bench soak lint clean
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

lint:
	@$(install_packages) build test lint
	scripts/lint

clean:
	rm -rf --one-file-system build build-*
