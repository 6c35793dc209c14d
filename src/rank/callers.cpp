#include "rank/callers.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <string>

#include "base/path.h"
#include "mpi/api.h"
#include "mpi/core/waits.h"

namespace belay {
namespace {

const std::string* program_file = nullptr;
const unsigned* libc_thread_count = nullptr;  // which leaves out a backend's, since those have a libc of their own

// Belay's libraries, under their own names or those of the libraries that they stand in for.
bool is_mpi_library(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("libbelay") || name.starts_with("libmpi");
}

_Unwind_Reason_Code visit_frame(_Unwind_Context* context, void* argument) {
  const std::uintptr_t call = _Unwind_GetIP(context) - 1;
  dl_find_object found{};
  if (_dl_find_object(reinterpret_cast<void*>(call), &found) != 0) return _URC_END_OF_STACK;
  const link_map& object = *found.dlfo_link_map;
  if (is_mpi_library(object.l_name)) return _URC_NO_REASON;
  auto& wait = *static_cast<mpi::LongWait*>(argument);
  wait.object = *object.l_name || !program_file ? object.l_name : program_file->c_str();
  wait.address = call - object.l_addr;
  return _URC_END_OF_STACK;
}

}  // namespace

void rank::prepare_to_find_callers() {
  program_file = new std::string(absolute_path("/proc/self/exe"));
  libc_thread_count = static_cast<const unsigned*>(dlsym(RTLD_DEFAULT, "__nptl_nthreads"));
}

void mpi::find_caller(LongWait& wait) { _Unwind_Backtrace(visit_frame, &wait); }

unsigned mpi::rival_threads() {
  constexpr unsigned kCallerAndAgent = 2;
  int level = 0;
  api::Query_thread(&level);
  if (level != MPI_THREAD_MULTIPLE) return 0;
  return libc_thread_count ? std::max(*libc_thread_count, kCallerAndAgent) - kCallerAndAgent : INT32_MAX;
}

}  // namespace belay
