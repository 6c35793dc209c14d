// queue_host PID SYMBOL=ADDRESS...: plays a debugger. Loads the plug-in that a process names, and prints its queues
// and some handles. The declarations for the queues are those that Open MPI installs, so that they check Belay's own.
#include <dlfcn.h>
#include <sys/uio.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#define OMPI_SKIP_MPICXX
#include <ompi/debuggers/msgq_interface.h>

#include "debug/plugin/handles.h"

#define CALL(function) reinterpret_cast<decltype(&(function))>(dlsym(plugin, #function))
#define REQUIRE(condition) ((condition) ? void() : (std::printf("failed: %s\n", #condition), std::exit(1)))

namespace {

int pid;
char** symbols;
void* plugin;
mqs_image_info* image_info;
mqs_process_info* process_info;

int find_symbol(mqs_image*, char* name, mqs_taddr_t* address) {
  const std::size_t length = std::strlen(name);
  for (char** each = symbols; *each; ++each) {
    if (std::strncmp(*each, name, length) != 0 || (*each)[length] != '=') continue;
    *address = std::strtoul(*each + length + 1, nullptr, 16);
    return mqs_ok;
  }
  return mqs_no_information;
}

int fetch(mqs_process*, mqs_taddr_t from, int bytes, void* to) {
  const iovec here{to, static_cast<std::size_t>(bytes)}, there{reinterpret_cast<void*>(from), here.iov_len};
  return process_vm_readv(pid, &here, 1, &there, 1, 0) == bytes ? mqs_ok : mqs_no_information;
}

void load_plugin() {
  char name[] = "mpimsgq_dll_locations", path[1024];
  mqs_taddr_t address = 0;
  REQUIRE(find_symbol(nullptr, name, &address) == mqs_ok);
  for (int hop = 0; hop < 2; ++hop) REQUIRE(fetch(nullptr, address, sizeof address, &address) == mqs_ok);
  REQUIRE(fetch(nullptr, address, sizeof path, path) == mqs_ok);
  plugin = dlopen(path, RTLD_NOW);
  REQUIRE(plugin);
  REQUIRE(CALL(mqs_version_compatibility)() == MQS_INTERFACE_COMPATIBILITY);
  REQUIRE(CALL(mqs_dll_taddr_width)() == sizeof(mqs_taddr_t));
  REQUIRE(*CALL(mqs_version_string)() && *CALL(mqs_dll_error_string)(mqs_first_user_code));
}

void print_communicator() {
  mqs_communicator comm;
  int group[2] = {-1, -1};
  REQUIRE(CALL(mqs_get_communicator)(nullptr, &comm) == mqs_ok && comm.size <= 2);
  REQUIRE(CALL(mqs_get_comm_group)(nullptr, group) == mqs_ok);
  std::printf("%s: rank %ld of %ld, first %d\n", comm.name, comm.local_rank, comm.size, group[0]);
  const char* names[] = {"send", "receive", "unexpected"};
  for (int queue = mqs_pending_sends; queue <= mqs_unexpected_messages; ++queue) {
    REQUIRE(CALL(mqs_setup_operation_iterator)(nullptr, queue) == mqs_ok);
    for (mqs_pending_operation each; CALL(mqs_next_operation)(nullptr, &each) == mqs_ok;) {
      std::printf("  %s: peer %ld, tag %ld, %ld bytes\n", names[queue], each.desired_global_rank, each.desired_tag,
                  each.desired_length);
      if (each.status == mqs_st_pending) continue;
      std::printf("    %s: peer %ld, tag %ld, %ld bytes\n", each.status == mqs_st_matched ? "matched" : "complete",
                  each.actual_global_rank, each.actual_tag, each.actual_length);
    }
  }
}

bool ask(const char* name, mqs_taddr_t handle, void* result) {
  using Call = int (*)(void*, void*, void*, void*, mqs_taddr_t, void*);
  return reinterpret_cast<Call>(dlsym(plugin, name))(nullptr, image_info, nullptr, process_info, handle, result) == 0;
}

// By its Fortran handle in the standard ABI.
template <class Info>
Info* query(const char* to_c, const char* to_info, mqs_taddr_t handle) {
  Info* info = nullptr;
  return ask(to_c, handle, &handle) && ask(to_info, handle, &info) ? info : nullptr;
}

void print_handles(const void* basic, const void* image, const void* process) {
  using namespace belay::debug::plugin;
  using SetUp = int (*)(void*, const void*, HandleTypes*);
  HandleTypes types;
  REQUIRE(reinterpret_cast<int (*)(const void*)>(dlsym(plugin, "mpidbg_init_once"))(basic) == 0);
  REQUIRE(reinterpret_cast<SetUp>(dlsym(plugin, "mpidbg_init_per_image"))(nullptr, image, &types) == 0);
  REQUIRE(reinterpret_cast<SetUp>(dlsym(plugin, "mpidbg_init_per_process"))(nullptr, process, &types) == 0);
  for (mqs_taddr_t handle = 0x100; handle < 4200; ++handle) {
    if (const auto* comm = query<CommInfo>("mpidbg_comm_f2c", "mpidbg_comm_query", handle)) {
      std::printf("handle %s: flags %d, last %d\n", comm->name, comm->flags,
                  comm->size ? comm->local_ranks[comm->size - 1] : -1);
      for (int at = 0; at < comm->dimension_count; ++at) {
        std::printf("  dimension: %d, period %d\n", comm->dimensions[at], comm->periods[at]);
      }
      for (int at = 0; at < comm->attribute_count; ++at) {
        const AttributeInfo& attribute = comm->attributes[at];
        std::printf("  attribute: holds its keyval %d\n",
                    std::strtol(attribute.value, nullptr, 16) == attribute.keyval);
      }
    }
    if (const auto* request = query<RequestInfo>("mpidbg_request_f2c", "mpidbg_request_query", handle)) {
      std::printf("request: flags %d\n", request->flags);
    }
  }
  std::puts(query<ErrorHandlerInfo>("mpidbg_errhandler_f2c", "mpidbg_errhandler_query", 0x141)->name);
  for (const mqs_taddr_t address : {0, 0x10000}) {
    StatusInfo* status = nullptr;
    REQUIRE(ask("mpidbg_status_query", address, &status));
    std::printf("status at %#lx: flags %d\n", address, status->flags);
  }
}

}  // namespace

int main(int, char** argv) {
  pid = std::atoi(argv[1]);
  symbols = argv + 2;
  load_plugin();
  const mqs_basic_callbacks basic{std::malloc,
                                  std::free,
                                  nullptr,
                                  nullptr,
                                  [](mqs_image*, mqs_image_info* info) { image_info = info; },
                                  [](mqs_image*) { return image_info; },
                                  [](mqs_process*, mqs_process_info* info) { process_info = info; },
                                  [](mqs_process*) { return process_info; }};
  const mqs_image_callbacks image{nullptr, nullptr, find_symbol,
                                  [](mqs_image*, char*, mqs_lang_code) -> mqs_type* { return nullptr; }};
  const mqs_process_callbacks process{nullptr, [](mqs_process*) -> mqs_image* { return nullptr; }, fetch};
  char* message = nullptr;
  CALL(mqs_setup_basic_callbacks)(&basic);
  REQUIRE(CALL(mqs_setup_image)(nullptr, &image) == mqs_ok && CALL(mqs_image_has_queues)(nullptr, &message) == mqs_ok);
  REQUIRE(CALL(mqs_setup_process)(nullptr, &process) == mqs_ok &&
          CALL(mqs_process_has_queues)(nullptr, &message) == mqs_ok);
  REQUIRE(CALL(mqs_update_communicator_list)(nullptr) == mqs_ok &&
          CALL(mqs_setup_communicator_iterator)(nullptr) == mqs_ok);
  do print_communicator();
  while (CALL(mqs_next_communicator)(nullptr) == mqs_ok);
  CALL(mqs_destroy_process_info)(process_info);
  CALL(mqs_destroy_image_info)(image_info);
  print_handles(&basic, &image, &process);
}
