"""A recipe for Spack 1.0 and later. docs/install.md says how to build a checkout with it."""

from spack.package import (
    EnvironmentModifications,
    LibraryList,
    Spec,
    depends_on,
    find_libraries,
    join_path,
    license,
    provides,
    requires,
    version,
)
from spack_repo.builtin.build_systems.cmake import CMakePackage

WRAPPERS = {"mpicc": "mpicc", "mpicxx": "mpicxx", "mpifc": "mpifort", "mpif77": "mpifort"}
COMPILERS = {"BELAY_CC": "spack_cc", "BELAY_CXX": "spack_cxx", "BELAY_FC": "spack_fc"}


class Belay(CMakePackage):  # type: ignore[misc]
    """A fault-tolerant MPI runtime: checkpoints unmodified programs and restarts them over any MPI library."""

    license("MIT")
    version("0.1.0")

    provides("mpi@:5.0")
    requires("platform=linux target=x86_64:")

    for tool in ("c", "cxx", "fortran", "cmake@3.25:", "pkgconfig", "python@3.9:"):
        depends_on(tool, type="build")
    for library in ("cli11@2.1:", "fmt@9:10", "msgpack-c@3.1.1", "nlohmann-json", "elfutils", "hwloc@2:", "libsodium"):
        depends_on(library)
    for library in ("libuv", "pmix@4.2:5", "xxhash@0.8: +pic", "lz4 +pic libs=static"):
        depends_on(library)
    depends_on("zstd libs=static build_system=cmake")  # which makes the archive position-independent

    def cmake_args(self) -> list[str]:
        return [self.define("BELAY_TESTS", False), self.define("CMAKE_UNITY_BUILD", True)]

    @property
    def libs(self) -> LibraryList:
        return find_libraries("libmpi_abi", root=self.prefix.lib)

    def setup_dependent_package(self, module: object, dependent_spec: Spec) -> None:
        for attribute, wrapper in WRAPPERS.items():
            setattr(self.spec, attribute, join_path(self.prefix.bin, wrapper))

    def setup_dependent_build_environment(self, env: EnvironmentModifications, dependent_spec: Spec) -> None:
        """The wrappers call the compilers that Spack chose for the dependent package."""
        for variable, name in COMPILERS.items():
            if compiler := getattr(dependent_spec.package.module, name, None):
                env.set(variable, compiler)
