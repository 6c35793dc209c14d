#include "mpi/env/lifetime.h"

#include <atomic>

#include "mpi/api.h"
#include "mpi/comm/comm.h"
#include "mpi/comm/context.h"
#include "mpi/core/entry.h"
#include "mpi/core/process.h"
#include "mpi/info/info.h"

namespace belay::mpi {
namespace {

struct WorldModel {
  enum class Stage { fresh, initialised, finalising, finalised };
  std::atomic<Stage> stage = Stage::fresh;  // read without the gate
  int thread_level = MPI_THREAD_MULTIPLE;
  std::uintptr_t main_thread = 0;
};

constinit WorldModel world_model;
constinit int users_of_mpi = 0;

constexpr std::pair<int, const char*> kThreadLevels[] = {
    {MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"},
    {MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"},
    {MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"},
    {MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"},
};

void predefine_comm(MPI_Comm handle, const char* name, const Ref<Group>& group) {
  const Ref<Comm> comm = make<Comm>(mix_context(group->digest(), name), group);
  comm->label = name;
  comm->predefine(handle);
}

}  // namespace

const char* thread_level_name(int level) {
  for (const auto& [value, name] : kThreadLevels)
    if (value == level) return name;
  return nullptr;
}

std::optional<int> thread_level_named(std::string_view name) {
  for (const auto& [value, known] : kThreadLevels)
    if (name == known) return value;
  return {};
}

void install_predefined_objects() {
  ErrorHandler::install_predefined();
  Group::install_empty();
  make<Info>()->predefine(MPI_INFO_ENV);
}

void begin_using_mpi() {
  join_job();
  if (world_model.main_thread == 0) {
    world_model.main_thread = arch::thread_pointer();
    Info::from(MPI_INFO_ENV).hints = describe_start();
  }
  if (users_of_mpi++ == 0) set_initialised(true);
}

// Leaving the job waits for all ranks, which the end of a session must not while another may follow: ranks need not
// open equally many. A program with sessions alone leaves when it exits.
void end_using_mpi() {
  if (--users_of_mpi > 0) return;
  if (world_model.stage >= WorldModel::Stage::finalising) leave_job();
  if (users_of_mpi == 0) set_initialised(false);
}

void api::Init(int* argc, char*** argv) {
  int provided = 0;
  Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

void api::Init_thread(int* /*argc*/, char*** /*argv*/, int required, int* provided) {
  if (world_model.stage != WorldModel::Stage::fresh) error(MPI_ERR_OTHER, "MPI can be initialised only once");
  if (!thread_level_name(required)) error(MPI_ERR_ARG, "{} is not a level of thread support", required);
  begin_using_mpi();
  predefine_comm(MPI_COMM_WORLD, "MPI_COMM_WORLD", Group::range(0, process.size));
  predefine_comm(MPI_COMM_SELF, "MPI_COMM_SELF", Group::range(process.rank, 1));
  Info::from(MPI_INFO_ENV).hints.set("thread_level", thread_level_name(required));
  world_model.thread_level = required;
  world_model.main_thread = arch::thread_pointer();
  world_model.stage = WorldModel::Stage::initialised;
  if (provided) *provided = required;
}

void api::Finalize() {
  if (world_model.stage != WorldModel::Stage::initialised)
    error(MPI_ERR_OTHER, "MPI_Finalize must be called once, after MPI_Init");
  // The standard makes the attributes of MPI_COMM_SELF the hook for libraries, so they go while all else works.
  Comm::from(MPI_COMM_SELF).free();
  Comm::from(MPI_COMM_WORLD).free();
  Buffer_flush();
  world_model.stage = WorldModel::Stage::finalising;
  end_using_mpi();
  world_model.stage = WorldModel::Stage::finalised;
}

void api::Initialized(int* flag) { required(flag, "flag") = world_model.stage != WorldModel::Stage::fresh; }

void api::Finalized(int* flag) { required(flag, "flag") = world_model.stage == WorldModel::Stage::finalised; }

void api::Query_thread(int* provided) { required(provided, "provided") = world_model.thread_level; }

void api::Is_thread_main(int* flag) { required(flag, "flag") = world_model.main_thread == arch::thread_pointer(); }

// May run in a signal handler, so it allocates nothing.
void api::Abort(MPI_Comm /*comm*/, int errorcode) {
  char line[80];
  const char* end = process.rank < 0
                        ? fmt::format_to(line, "MPI_Abort was called with code {}", errorcode)
                        : fmt::format_to(line, "rank {} called MPI_Abort with code {}", process.rank, errorcode);
  abort_job(errorcode, std::string_view(line, end - line));
}

}  // namespace belay::mpi
