// The 18 entry points of the message-queue interface. A communicator's queues are the program's own messages; those
// inside collectives are left out.
#include <algorithm>

#include "base/error.h"
#include "base/export.h"
#include "debug/plugin/target.h"

namespace belay::debug::plugin {

struct QueueCommunicator {
  TargetAddress unique_id;
  long local_rank, size;
  char name[64];
};

struct PendingOperation {
  int status;
  long desired_local_rank, desired_global_rank;
  int tag_wild;
  long desired_tag, desired_length;
  int system_buffer;
  TargetAddress buffer;
  long actual_local_rank, actual_global_rank, actual_tag, actual_length;
  char extra_text[5][64];
};

namespace {

enum QueueResult { kOk, kNoInformation, kEndOfList, kNotBelay = 100, kNotInitialised, kUnreadable };
enum QueueClass { kPendingSends, kPendingReceives, kUnexpectedMessages };
enum OperationStatus { kPending, kMatched, kComplete };

ProcessInfo& info_of(Process* process) { return *debugger->get_process_info(process); }

const Communicator* current_communicator(const ProcessInfo& info) {
  return info.communicator < info.state.communicators.size() ? &info.state.communicators[info.communicator] : nullptr;
}

PendingOperation pending_operation(const ProcessInfo& info, const Communicator& comm, const Message& message) {
  const bool send = info.queue == &info.state.sends, unexpected = info.queue == &info.state.unexpected;
  long local = message.source;
  for (int peer = 0; send && peer < comm.peer_count; ++peer) {
    if (comm.job_rank(peer) == message.job_peer) local = peer;
  }
  const bool matched = !send && message.moving;
  PendingOperation result{.status = matched ? kMatched : kPending,
                          .desired_local_rank = local,
                          .desired_global_rank = message.job_peer,
                          .tag_wild = message.tag == kAnyTag,
                          .desired_tag = message.tag,
                          .desired_length = static_cast<long>(message.bytes),
                          .system_buffer = unexpected,
                          .buffer = message.buffer,
                          .actual_local_rank = local,
                          .actual_global_rank = message.job_peer,
                          .actual_tag = message.tag,
                          .actual_length = static_cast<long>(matched ? message.matched_bytes : message.bytes)};
  store_text(result.extra_text[0], unexpected ? "" : message.blocking ? "of a blocking call" : "of a request");
  if (message.synchronous) store_text(result.extra_text[1], "synchronous");
  return result;
}

}  // namespace

BELAY_EXPORT void mqs_setup_basic_callbacks(const BasicCallbacks* callbacks) { debugger = callbacks; }
BELAY_EXPORT const char* mqs_version_string() { return "Belay's message queues"; }
BELAY_EXPORT int mqs_version_compatibility() { return 2; }
BELAY_EXPORT int mqs_dll_taddr_width() { return sizeof(TargetAddress); }

BELAY_EXPORT const char* mqs_dll_error_string(int code) {
  switch (code) {
    case kNotBelay: return "the program does not run under Belay";
    case kNotInitialised: return "the process is not through MPI_Init yet";
    case kUnreadable: return "the process was stopped while it changed its queues; step it and try again";
    default: return "unknown error";
  }
}

BELAY_EXPORT int mqs_setup_image(Image* image, const ImageCallbacks* callbacks) {
  debugger->put_image_info(image, new ImageInfo{callbacks});
  return kOk;
}

BELAY_EXPORT int mqs_image_has_queues(Image* image, const char** message) {
  const bool found = debugger->get_image_info(image)->find(image, kLayoutSymbol) != 0;
  *message = found ? nullptr : "%s has not loaded Belay's library";
  return found ? kOk : kNotBelay;
}

BELAY_EXPORT void mqs_destroy_image_info(ImageInfo* info) { delete info; }

BELAY_EXPORT int mqs_setup_process(Process* process, const ProcessCallbacks* callbacks) {
  debugger->put_process_info(process, new ProcessInfo{process, callbacks});
  return kOk;
}

BELAY_EXPORT void mqs_destroy_process_info(ProcessInfo* info) { delete info; }

BELAY_EXPORT int mqs_process_has_queues(Process* process, const char** message) {
  *message = nullptr;
  return info_of(process).find(kLayoutSymbol) != 0 ? kOk : kNotBelay;
}

BELAY_EXPORT int mqs_update_communicator_list(Process* process) try {
  ProcessInfo& info = info_of(process);
  info.state = info.reader().state(kLongestQueueShown);
  std::ranges::sort(info.state.communicators, {}, &Communicator::handle);
  return info.state.life != RankState::Life::kJoined ? kNotInitialised : info.state.whole ? kOk : kUnreadable;
} catch (const Failure&) {
  return kUnreadable;
}

// Debuggers need not update the list at every stop, but expect fresh queues.
BELAY_EXPORT int mqs_setup_communicator_iterator(Process* process) {
  info_of(process).communicator = 0;
  return mqs_update_communicator_list(process);
}

BELAY_EXPORT int mqs_get_communicator(Process* process, QueueCommunicator* result) {
  const Communicator* comm = current_communicator(info_of(process));
  if (!comm) return kEndOfList;
  *result = {comm->context, comm->rank, comm->peer_count, {}};
  store_text(result->name, comm->title());
  return kOk;
}

BELAY_EXPORT int mqs_get_comm_group(Process* process, int* ranks) {
  const Communicator* comm = current_communicator(info_of(process));
  if (!comm) return kEndOfList;
  std::ranges::copy(comm->job_ranks(), ranks);
  return kOk;
}

BELAY_EXPORT int mqs_next_communicator(Process* process) {
  ProcessInfo& info = info_of(process);
  ++info.communicator;
  return current_communicator(info) ? kOk : kEndOfList;
}

BELAY_EXPORT int mqs_setup_operation_iterator(Process* process, int which) {
  ProcessInfo& info = info_of(process);
  info.operation = 0;
  info.queue = which == kPendingSends         ? &info.state.sends
               : which == kPendingReceives    ? &info.state.receives
               : which == kUnexpectedMessages ? &info.state.unexpected
                                              : nullptr;
  return info.queue ? kOk : kNoInformation;
}

BELAY_EXPORT int mqs_next_operation(Process* process, PendingOperation* result) {
  ProcessInfo& info = info_of(process);
  const Communicator* comm = current_communicator(info);
  while (comm && info.queue && info.operation < info.queue->size()) {
    const Message& message = (*info.queue)[info.operation++];
    if (message.context != comm->context) continue;
    *result = pending_operation(info, *comm, message);
    return kOk;
  }
  return kEndOfList;
}

}  // namespace belay::debug::plugin
