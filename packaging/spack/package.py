"""A Spack recipe. docs/install.md says how to build a checkout with it."""

from spack.package import CMakePackage, depends_on, join_path, license, provides, requires, version


class Belay(CMakePackage):  # type: ignore[misc]
    """A fault-tolerant MPI runtime: checkpoints unmodified programs and restarts them over any MPI library."""

    license("MIT")
    version("0.1.0")

    provides("mpi@:5.0")
    requires("platform=linux target=x86_64:")

    for language in ("c", "cxx", "fortran"):
        depends_on(language, type="build")
    for tool in ("cmake@3.25:", "pkgconfig", "python@3.9:"):
        depends_on(tool, type="build")
    for headers in ("cli11", "fmt@9", "msgpack-cxx", "nlohmann-json", "xxhash"):
        depends_on(headers, type="build")
    for library in ("elfutils", "hwloc", "libsodium", "libuv", "lz4 libs=static", "pmix@4:", "zstd libs=static"):
        depends_on(library)

    def cmake_args(self) -> list[str]:
        return [self.define("BELAY_TESTS", False), self.define("CMAKE_UNITY_BUILD", True)]

    def setup_dependent_package(self, module: object, dependent_spec: object) -> None:
        for attribute, wrapper in {
            "mpicc": "mpicc",
            "mpicxx": "mpicxx",
            "mpifc": "mpifort",
            "mpif77": "mpifort",
        }.items():
            setattr(self.spec, attribute, join_path(self.prefix.bin, wrapper))
