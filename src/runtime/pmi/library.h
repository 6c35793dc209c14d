// Finds the MPI library that --mpi names on this host, without loading it.
#pragma once

#include <string>
#include <vector>

namespace belay::runtime::pmi {

enum class Family { kMpich, kOpenMpi };  // with their derivatives: Intel MPI, MVAPICH, HPC-X, ...
enum class Protocol { kPmi1, kPmix };

struct Library {
  std::string path;  // absolute
  Family family = Family::kMpich;
  Protocol protocol = Protocol::kPmi1;
  bool has_ucx_and_libfabric = false;
};

// `choice` is auto, mpich, openmpi (in any letter case), or the path of a library or of its prefix. The first three are
// looked for in LD_LIBRARY_PATH and beside the mpiexec in PATH, both as `environment` (NAME=VALUE) has them, and then
// in the system's folders. Belay's own stand-ins are never taken. Throws a Failure with the cause and the next step.
Library find_library(const std::string& choice, const std::vector<std::string>& environment);

// "mpich" or "openmpi". Every host must use the same library, so one host resolves auto and tells the others this.
const char* choice_of(Family family);

}  // namespace belay::runtime::pmi
