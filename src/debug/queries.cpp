#include "debug/queries.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/fd.h"
#include "control/codec.h"
#include "debug/reader.h"

namespace belay::debug {
namespace {

constexpr std::size_t kLongestQueueRead = 50'000;

Reader reader_of(const Target& target) {
  // Unlike process_vm_readv(), this is allowed in containers.
  const auto memory = std::make_shared<Fd>(open(fmt::format("/proc/{}/mem", target.pid).c_str(), O_RDONLY | O_CLOEXEC));
  if (!*memory) fail_errno("its daemon cannot read its memory");
  const auto fetch = [memory](Address from, void* to, std::size_t bytes) {
    return pread(memory->get(), to, bytes, static_cast<off_t>(from)) == static_cast<ssize_t>(bytes);
  };
  return {fetch, target.layout};
}

// A rank may go on while it is read, and what it has freed meanwhile can look like anything.
void drop_strangers(RankState& state, std::int64_t ranks) {
  const auto outside = [&](std::int64_t rank) { return rank < 0 || rank >= ranks; };
  std::size_t dropped = std::erase_if(state.communicators, [&](const Communicator& comm) {
    if (comm.peer_count > ranks || std::ranges::any_of(comm.table, outside)) return true;
    return comm.table.empty() &&
           (outside(comm.first) || outside(comm.first + std::int64_t{comm.stride} * (comm.peer_count - 1)));
  });
  for (auto* queue : {&state.sends, &state.receives, &state.unexpected})
    dropped += std::erase_if(*queue, [&](const Message& message) { return message.job_peer >= ranks; });
  if (dropped == 0) return;
  state.whole = false;
  state.error = "its queues changed while they were read";
}

}  // namespace

bool is_stopped(int pid) try {
  const std::string status = read_file(fmt::format("/proc/{}/stat", pid));
  const char state = status.at(status.rfind(')') + 2);
  return state == 'T' || state == 't';
} catch (const Failure&) {
  return false;
}

std::string encoded_state(const Target& target) {
  RankState state{.life = target.pid == 0 ? RankState::Life::kEnded : RankState::Life::kBeforeInit};
  try {
    if (target.pid != 0 && target.layout != 0) state = reader_of(target).state(kLongestQueueRead);
  } catch (const Failure& failure) {
    state = {.error = failure.what()};
  }
  state.rank = target.rank;
  state.stopped = is_stopped(target.pid);
  // What a running rank's queues seemed to hold may be torn.
  if (!state.whole) state.sends = state.receives = state.unexpected = {};
  return control::encode(state);
}

bool has_waited_long(const Target& target) try {
  if (target.pid == 0 || target.layout == 0) return false;
  const std::vector<Wait> waits = reader_of(target).waits();
  return !waits.empty() && waits[0].nanoseconds > 1'000'000'000;
} catch (const Failure&) {
  return false;
}

Look decode_look(const std::vector<std::string>& parts, std::size_t ranks) {
  Look look(ranks);
  for (int rank = 0; rank < std::ssize(look); ++rank)
    look[rank] = {.rank = rank, .error = "it has no process just now"};
  for (const std::string& part : parts) {
    auto state = control::decode<RankState>(part);
    drop_strangers(state, std::ssize(look));
    look.at(state.rank) = std::move(state);
  }
  return look;
}

}  // namespace belay::debug
