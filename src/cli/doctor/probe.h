// `belay probe` is what `belay doctor` runs on every host, as a rank, so that it sees what a rank would. Its one
// argument is a ProbeRequest and its one line of output a ProbeReport, both in hexadecimal.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fields.h"

namespace belay::cli {

inline constexpr std::string_view kProbeReportPrefix = "belay-probe ";

struct ProbeRequest {
  std::string directory;
  std::string program;  // may be empty
  std::string folder;
  std::string folder_mark;
  std::string mpi;
  BELAY_FIELDS(directory, program, folder, folder_mark, mpi)
};

struct Finding {
  std::string fault;  // the cause and the remedy; empty if all is well
  std::string value;  // to show, or to compare between hosts
  BELAY_FIELDS(fault, value)
};

struct ProbeReport {
  int rank = 0;
  Finding belay;  // a digest, as for the program
  Finding directory;
  Finding program;
  Finding libraries;
  Finding folder;  // free bytes
  Finding cpu;
  Finding mpi;
  std::string system;                     // the releases of the kernel and glibc
  std::vector<std::string> restrictions;  // that a job can live with
  BELAY_FIELDS(rank, belay, directory, program, libraries, folder, cpu, mpi, system, restrictions)
};

}  // namespace belay::cli
