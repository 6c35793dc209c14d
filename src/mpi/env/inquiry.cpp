// What a program can ask about the library, its host and its own start.

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/fd.h"
#include "base/version.h"
#include "mpi/api.h"
#include "mpi/core/error.h"
#include "mpi/core/process.h"
#include "mpi/env/lifetime.h"
#include "mpi/info/text.h"

namespace belay::mpi {
namespace {

constexpr const char* kCommandLine = "/proc/self/cmdline";

utsname system_names() {
  utsname names{};
  uname(&names);
  return names;
}

// `words` is a command line with a NUL after each word.
Hints describe_command(std::string words) {
  Hints facts;
  const auto add = [&](std::string_view key, std::string_view value) {
    facts.set(key, value.substr(0, MPI_MAX_INFO_VAL));
  };
  const std::size_t command_end = words.find('\0');
  if (command_end != std::string::npos) {
    words.pop_back();
    std::replace(words.begin(), words.end(), '\0', ' ');
    add("command", words.substr(0, command_end));
    if (command_end < words.size()) add("argv", words.substr(command_end + 1));
  }
  const utsname names = system_names();
  add("host", names.nodename);
  add("arch", names.machine);
  if (char folder[PATH_MAX]; getcwd(folder, sizeof folder)) add("wdir", folder);
  add(kMemoryKindsKey, kMemoryKinds);
  return facts;
}

}  // namespace

Hints describe_start() {
  Hints facts = describe_command(read_file(kCommandLine));
  facts.set("maxprocs", std::to_string(process.size));
  return facts;
}

void api::Info_create_env(int argc, char** argv, MPI_Info* info) {
  MPI_Info& result = required(info, "info");
  std::string words;
  for (int i = 0; argv && i < argc; ++i) words.append(argv[i]).push_back('\0');
  result = describe_command(words.empty() ? read_file(kCommandLine) : words).publish();
}

void api::Get_version(int* version, int* subversion) {
  required(version, "version") = MPI_VERSION;
  required(subversion, "subversion") = MPI_SUBVERSION;
}

void api::Get_library_version(char* version, int* resultlen) {
  return_text(fmt::format("Belay {}", belay::version()), version, MPI_MAX_LIBRARY_VERSION_STRING, resultlen);
}

void api::Get_processor_name(char* name, int* resultlen) {
  return_text(system_names().nodename, name, MPI_MAX_PROCESSOR_NAME, resultlen);
}

double api::Wtime() { return wall_time(); }

double api::Wtick() { return 1e-9; }

// The standard gives it no effect: it exists for profilers to intercept.
void api::Pcontrol(int /*level*/) {}

}  // namespace belay::mpi
