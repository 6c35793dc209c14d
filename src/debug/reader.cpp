#include "debug/reader.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace belay::debug {
namespace {

constexpr Address kPageBytes = 4096;
constexpr std::size_t kLongestText = 4096;
constexpr std::uint64_t kLargestArray = 1 << 24;

std::size_t plausible(std::uint64_t count) {
  if (count > kLargestArray) fail("its queues changed while they were read");
  return count;
}

void sort_oldest_first(std::vector<Message>& messages) { std::ranges::stable_sort(messages, {}, &Message::order); }

std::string with_label(const std::string& label) { return label.empty() ? "" : fmt::format(" \"{}\"", label); }

}  // namespace

Reader::Reader(Fetch fetch, Address layout) : fetch_(std::move(fetch)) {
  copy(layout, &layout_, std::min(sizeof layout_, get<std::uint64_t>(layout)));
}

// Whole pages, since a fetch may be a system call or a trip to a debugger's server.
void Reader::copy(Address from, void* to, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes;) {
    const Address within = (from + done) % kPageBytes, start = from + done - within;
    auto page = pages_.find(start);
    if (page == pages_.end()) {
      std::string content(kPageBytes, 0);
      if (!fetch_(start, content.data(), kPageBytes)) fail("its memory at {:#x} cannot be read", from);
      page = pages_.emplace(start, std::move(content)).first;
    }
    const std::size_t piece = std::min(bytes - done, kPageBytes - within);
    std::memcpy(static_cast<char*>(to) + done, page->second.data() + within, piece);
    done += piece;
  }
}

std::string Reader::text(Address characters) {
  std::string result;
  for (char next; characters != 0 && result.size() < kLongestText && (next = get<char>(characters++)) != 0;)
    result += next;
  return result;
}

void Reader::append_list(Address head, std::vector<Address>& links) {
  for (auto link = get<Address>(head); link != head; link = get<Address>(link)) {
    if (links.size() == most_) fail("a queue has more than {} entries", most_);
    links.push_back(link);
  }
}

std::vector<Address> Reader::list(Address head) {
  std::vector<Address> links;
  append_list(head, links);
  return links;
}

std::vector<Address> Reader::table(Address endpoint, Layout::Table place) {
  std::vector<Address> links;
  const auto heads = get<Address>(endpoint + place.heads);
  const std::size_t last = plausible(get<std::uint64_t>(endpoint + place.mask));
  for (std::size_t at = 0; at <= last; ++at) append_list(heads + at * layout_.head_bytes, links);
  return links;
}

Address Reader::object(int handle) {
  if (layout_.bytes == 0 || static_cast<std::uint64_t>(handle) >= get<std::uint64_t>(layout_.handle_count)) return 0;
  return get<Address>(get<Address>(layout_.handles) + handle * sizeof(Address));
}

std::optional<ObjectKind> Reader::kind_of(int handle) {
  const Address found = object(handle);
  return found == 0 ? std::nullopt : std::optional(get<ObjectKind>(found + layout_.object_kind));
}

Communicator Reader::communicator(Address comm, int handle) {
  const auto peers = get<GroupRecord>(comm + layout_.comm_peers);
  Communicator result{.context = get<std::uint64_t>(comm + layout_.comm_context),
                      .handle = handle,
                      .name = label(comm + layout_.comm_label),
                      .rank = get<int>(comm + layout_.comm_rank),
                      .size = get<int>(comm + layout_.comm_size),
                      .inter = get<Address>(comm + layout_.comm_remote) != 0,
                      .collectives = get<int>(comm + layout_.comm_collectives),
                      .peer_count = static_cast<int>(plausible(get<unsigned>(comm + layout_.comm_peer_count))),
                      .first = peers.first,
                      .stride = peers.stride};
  if (peers.table != 0) result.table.resize(result.peer_count);
  copy(peers.table, result.table.data(), result.table.size() * sizeof(int));
  return result;
}

std::vector<int> Reader::local_group(int comm) {
  const auto members = get<GroupRecord>(get<Address>(object(comm) + layout_.comm_group) + layout_.group_members);
  std::vector<int> ranks(plausible(get<unsigned>(object(comm) + layout_.comm_size)));
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    ranks[rank] =
        members.table != 0 ? get<int>(members.table + rank * sizeof(int)) : members.first + rank * members.stride;
  }
  return ranks;
}

std::vector<int> Reader::integers(Address vector) {
  const auto begin = get<Address>(vector);
  std::vector<int> values(plausible((get<Address>(vector + sizeof begin) - begin) / sizeof(int)));
  copy(begin, values.data(), values.size() * sizeof(int));
  return values;
}

std::optional<Topology> Reader::topology(int comm) {
  const auto found = layout_.comm_topology != 0 ? get<Address>(object(comm) + layout_.comm_topology) : 0;
  if (found == 0) return std::nullopt;
  return Topology{get<TopologyKind>(found + layout_.topology_kind), integers(found + layout_.topology_dims),
                  integers(found + layout_.topology_periods), integers(found + layout_.topology_index),
                  integers(found + layout_.topology_edges)};
}

std::vector<Attribute> Reader::attributes(int comm) {
  std::vector<Attribute> found;
  if (layout_.comm_attributes == 0) return found;
  for (auto link = get<Address>(object(comm) + layout_.comm_attributes); link != 0; link = get<Address>(link)) {
    const auto keyval = get<Address>(link + layout_.attribute_keyval);
    found.push_back({get<int>(keyval + layout_.keyval_number), get<Address>(link + layout_.attribute_value)});
    plausible(found.size());
  }
  return found;
}

std::optional<AwaitedRecord> Reader::read_awaited(const RankState& state) {
  awaited_.clear();
  const std::vector<WaitRecord> records = wait_records();
  if (layout_.awaited == 0 || records.size() != 1 || !state.call.starts_with("MPI_Wait")) return std::nullopt;
  const auto awaited = get<AwaitedRecord>(layout_.awaited);
  if (awaited.thread != records.front().thread) return std::nullopt;
  for (std::size_t at = 0; at < plausible(awaited.count); ++at) {
    const auto handle = get<int>(awaited.handles + at * sizeof(Address));
    if (kind_of(handle) != ObjectKind::kRequest) continue;
    if (get<std::uint8_t>(object(handle) + layout_.request_state) == kActiveRequest) awaited_.insert(object(handle));
  }
  return awaited;
}

void Reader::read_frame_counts(RankState& state) {
  if (layout_.frame_counts == 0) return;
  const auto counts = get<Address>(layout_.frame_counts);
  const auto ranks = static_cast<int>(plausible(get<std::uint64_t>(layout_.frame_counts + sizeof counts)));
  for (int peer = 0; peer < ranks; ++peer) {
    const auto count = get<FrameCountRecord>(counts + peer * sizeof(FrameCountRecord));
    if (count.sent != 0) state.frames_sent[peer] = count.sent;
    if (count.received != 0) state.frames_received[peer] = count.received;
  }
}

void Reader::read_communicators(RankState& state) {
  const auto add = [&](int handle) {
    if (kind_of(handle) != ObjectKind::kComm) return;
    const Communicator comm = communicator(handle);
    state.communicators.insert(std::ranges::lower_bound(state.communicators, comm.context, {}, &Communicator::context),
                               comm);
  };
  add(kWorldHandle);
  add(kSelfHandle);
  const auto end = static_cast<int>(plausible(get<std::uint64_t>(layout_.handle_count)));
  for (int handle = kFirstUserHandle; handle < end; ++handle) add(handle);
}

Message Reader::operation(Address link, Offset in_request) {
  const auto envelope = get<EnvelopeRecord>(link + layout_.operation_envelope);
  return {.context = envelope.context,
          .tag = envelope.tag,
          .source = envelope.source,
          .bytes = get<std::uint64_t>(link + layout_.operation_bytes),
          .buffer = get<Address>(link + layout_.operation_buffer),
          .blocking = get<Address>(link + layout_.operation_listener) == 0,
          .awaited = awaited_.erase(link - in_request) != 0};
}

void Reader::read_sends(Address endpoint, RankState& state) {
  const auto add = [&](const std::vector<Address>& links, bool moving) {
    for (const Address link : links) {
      if (get<char>(link + layout_.send_revoking)) continue;
      Message& send = state.sends.emplace_back(operation(link, layout_.request_send));
      send.job_peer = get<int>(link + layout_.send_peer);
      send.order = get<std::uint32_t>(link + layout_.send_number);
      send.synchronous = get<char>(link + layout_.send_synchronous) != 0;
      send.moving = moving;
    }
  };
  add(table(endpoint, layout_.awaiting_sends), false);
  add(list(endpoint + layout_.stalled_sends), true);
  for (const Address peer : list(endpoint + layout_.busy_peers)) {
    add(list(peer + layout_.peer_backlog), true);
    add(list(peer + layout_.peer_departing), true);
  }
  sort_oldest_first(state.sends);
}

void Reader::read_receives(Address endpoint, RankState& state) {
  const auto add = [&](Address link) -> Message& {
    Message& receive = state.receives.emplace_back(operation(link, layout_.request_receive));
    receive.order = get<std::uint64_t>(link + layout_.receive_order);
    return receive;
  };
  for (const Address link : table(endpoint, layout_.filed_receives)) add(link);
  for (const Address link : list(endpoint + layout_.new_receives)) add(link);
  for (const Address message : table(endpoint, layout_.arriving)) {
    const auto link = get<Address>(message + layout_.message_receive);
    if (link == 0) continue;
    Message& receive = add(link);
    receive.moving = true;
    receive.matched_bytes = get<std::uint64_t>(message + layout_.message_bytes);
  }
  sort_oldest_first(state.receives);
  if (!state.waits.empty() && (state.call == "MPI_Probe" || state.call == "MPI_Mprobe")) {
    const auto wanted = get<EnvelopeRecord>(layout_.probed);
    state.receives.push_back({.context = wanted.context, .tag = wanted.tag, .source = wanted.source, .blocking = true});
  }
  for (Message& receive : state.receives) {
    const Communicator* comm = state.communicator(receive.context);
    if (comm && receive.source >= 0 && receive.source < comm->peer_count)
      receive.job_peer = comm->job_rank(receive.source);
  }
}

void Reader::read_unexpected(Address endpoint, RankState& state) {
  for (const Address place : table(endpoint, layout_.unexpected)) {
    // A message is also filed under the wildcards that would match it.
    const auto key = get<EnvelopeRecord>(place + layout_.place_key);
    if (key.source == kAnySource || key.tag == kAnyTag) continue;
    const auto message = get<Address>(place + layout_.place_message);
    state.unexpected.push_back({.context = key.context,
                                .tag = key.tag,
                                .source = key.source,
                                .job_peer = get<int>(message + layout_.message_peer),
                                .bytes = get<std::uint64_t>(message + layout_.message_bytes),
                                .order = get<std::uint64_t>(message + layout_.message_order)});
  }
  sort_oldest_first(state.unexpected);
}

Address Reader::current_call() {
  const auto call = get<Address>(layout_.other_call);
  return call != 0 ? call : get<Address>(layout_.favoured_call);
}

std::vector<WaitRecord> Reader::wait_records() {
  std::vector<WaitRecord> records;
  for (std::size_t at = 0; at < layout_.wait_count; ++at) {
    const auto wait = get<WaitRecord>(layout_.waits + at * sizeof(WaitRecord));
    // A wait that another thread has ended leaves its record behind.
    if (wait.call != 0 && (wait.resting || wait.call == current_call())) records.push_back(wait);
  }
  return records;
}

std::vector<Wait> Reader::waits() {
  std::vector<Wait> result;
  for (const WaitRecord& wait : wait_records()) {
    result.push_back({text(wait.call), wait.since, wait.now - wait.since, wait.looks, text(wait.object), wait.address,
                      wait.by_memory != 0, static_cast<int>(wait.rivals)});
  }
  return result;
}

RankState Reader::state(std::size_t most) {
  if (layout_.bytes == 0) return {.life = RankState::Life::kBeforeInit};
  most_ = most;
  const auto endpoint = get<Address>(layout_.endpoint);
  if (endpoint == 0) return {.life = RankState::Life::kInInit, .call = "MPI_Init"};
  RankState state{.rank = get<int>(layout_.rank), .life = RankState::Life::kJoined, .waits = waits()};
  state.call = state.waits.empty() ? text(current_call()) : state.waits.front().call;
  try {
    read_communicators(state);
    const std::optional<AwaitedRecord> awaited = read_awaited(state);
    const std::size_t active = awaited_.size();
    read_sends(endpoint, state);
    read_receives(endpoint, state);
    // A request of another kind can only prolong a wait for all, but could end a wait for any.
    if (awaited && awaited_.size() < active && (awaited->needs_all || awaited_.empty())) {
      state.awaits = awaited->needs_all ? RankState::Awaits::kAll : RankState::Awaits::kAny;
    }
    read_frame_counts(state);
    read_unexpected(endpoint, state);
    state.whole = true;
  } catch (const Failure& failure) {
    state.error = failure.what();
  }
  return state;
}

std::string Reader::describe(int handle) {
  const Address found = object(handle);
  if (found == 0) return "";
  switch (get<ObjectKind>(found + layout_.object_kind)) {
    case ObjectKind::kComm: {
      const Communicator comm = communicator(found, handle);
      return fmt::format("{}communicator{}, rank {} of {}{}", comm.inter ? "inter" : "", with_label(comm.name),
                         comm.rank, comm.size, comm.inter ? fmt::format(", {} remote", comm.peer_count) : "");
    }
    case ObjectKind::kDatatype:
      return fmt::format("datatype{}, size {}, extent {}{}", with_label(label(found + layout_.type_label)),
                         get<std::int64_t>(found + layout_.type_size), get<std::int64_t>(found + layout_.type_extent),
                         get<char>(found + layout_.type_committed) ? "" : ", not committed");
    case ObjectKind::kRequest: {
      constexpr const char* kStates[] = {"inactive", "active", "complete"};
      // The program may have freed that, and its handle be another kind of object's by now.
      const auto on = get<int>(found + layout_.request_subject);
      const bool has_subject = kind_of(on) == ObjectKind::kComm || kind_of(on) == ObjectKind::kWindow;
      const std::string subject = has_subject ? describe(on) : "";
      return fmt::format(
          "{} {}request{}{}", kStates[get<std::uint8_t>(found + layout_.request_state) % std::size(kStates)],
          get<char>(found + layout_.request_persistent) ? "persistent " : "", subject.empty() ? "" : " on ", subject);
    }
    case ObjectKind::kWindow: {
      const Communicator comm = communicator(get<Address>(found + layout_.window_comm), 0);
      return fmt::format("window{}, rank {} of {}", with_label(label(found + layout_.window_label)), comm.rank,
                         comm.size);
    }
    case ObjectKind::kErrorHandler:
      return handle < kFirstUserHandle ? "predefined error handler" : "error handler of the program's";
  }
  return "";
}

}  // namespace belay::debug
