#include "mpi/env/session.h"

#include "mpi/api.h"
#include "mpi/core/process.h"
#include "mpi/env/lifetime.h"
#include "mpi/info/text.h"

namespace belay::mpi {
namespace {

constexpr std::string_view kWorldSet = "mpi://WORLD";
constexpr std::string_view kSelfSet = "mpi://SELF";
constexpr std::string_view kProcessSets[] = {kWorldSet, kSelfSet};

Ref<Group> process_set_argument(const char* name) {
  if (!name) null_argument("pset_name");
  Ref<Group> members = find_process_set(name);
  if (!members) error(MPI_ERR_ARG, "there is no process set \"{}\", only {} and {}", name, kWorldSet, kSelfSet);
  return members;
}

}  // namespace

Ref<Group> find_process_set(std::string_view name) {
  if (equal_ignoring_case(name, kWorldSet)) return Group::range(0, process.size);
  if (equal_ignoring_case(name, kSelfSet)) return Group::range(process.rank, 1);
  return {};
}

void api::Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session* session) {
  const Ref<ErrorHandler> handler = initial_error_handler(errhandler, Kind::session);
  MPI_Session& result = required(session, "session");
  const Ref<Session> created = make<Session>();
  created->error_handler = handler;
  if (const std::string* name = Hints::of(info).find("thread_level")) {
    const std::optional<int> level = thread_level_named(*name);
    if (!level) error(MPI_ERR_ARG, "\"{}\" is not a level of thread support", *name);
    created->thread_level = *level;
  }
  begin_using_mpi();
  result = created->publish();
}

void api::Session_finalize(MPI_Session* session) {
  Session& object = Session::from(required(session, "session"));
  if (object.send_buffer) object.send_buffer->on_free();
  object.withdraw();
  *session = MPI_SESSION_NULL;
  end_using_mpi();
}

void api::Session_get_info(MPI_Session session, MPI_Info* info_used) {
  Hints used;
  used.set("thread_level", thread_level_name(Session::from(session).thread_level));
  used.set(kMemoryKindsKey, kMemoryKinds);
  MPI_Info& result = required(info_used, "info_used");
  result = used.publish();
}

void api::Session_get_num_psets(MPI_Session session, MPI_Info info, int* npset_names) {
  Session::from(session);
  Hints::of(info);
  required(npset_names, "npset_names") = std::size(kProcessSets);
}

void api::Session_get_nth_pset(MPI_Session session, MPI_Info info, int n, int* pset_len, char* pset_name) {
  int count = 0;
  Session_get_num_psets(session, info, &count);
  if (n < 0 || n >= count) error(MPI_ERR_ARG, "there is no process set number {} among {}", n, count);
  return_sized_text(kProcessSets[n], pset_name, pset_len);
}

void api::Session_get_pset_info(MPI_Session session, const char* pset_name, MPI_Info* info) {
  Session::from(session);
  Hints facts;
  facts.set("mpi_size", std::to_string(process_set_argument(pset_name)->size()));
  MPI_Info& result = required(info, "info");
  result = facts.publish();
}

void api::Group_from_session_pset(MPI_Session session, const char* pset_name, MPI_Group* newgroup) {
  const int owner = Session::from(session).name();
  const Ref<Group> members = process_set_argument(pset_name);
  members->session = owner;
  MPI_Group& result = required(newgroup, "newgroup");
  result = members->publish();
}

}  // namespace belay::mpi
