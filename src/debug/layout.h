// Where a rank keeps its queues, handles and waits. Each rank exports one Layout, so that a reader needs no DWARF and
// need not be of the rank's release. Members are only ever added at the end.
//
// A list is circular and has its head among its links; a link's first word points to the next. A table is an array of
// such heads. Strings are a pointer followed by a length, and vectors are pointers to their first element and past
// their last. Attributes are a chain: a pointer to the first link, whose first word points to the next, or is null.
#pragma once

#include <cstdint>

namespace belay::debug {

inline constexpr const char* kLayoutSymbol = "belay_debug_layout";

using Address = std::uint64_t;
using Offset = std::uint64_t;

struct Layout {
  std::uint64_t bytes = 0;  // of this struct; 0 before MPI_Init

  // Of variables.
  Address rank;      // int
  Address endpoint;  // a pointer, null until the rank has joined its job
  Address favoured_call, other_call;
  Address handles, handle_count;
  Address probed;  // an EnvelopeRecord
  Address waits;
  std::uint64_t wait_count;

  // In the endpoint. Of a table, its pointer and its greatest index.
  struct Table {
    Offset heads, mask;
  };
  std::uint64_t head_bytes;
  Offset new_receives, stalled_sends, busy_peers;
  Table filed_receives, unexpected, awaiting_sends, arriving;
  Offset peer_backlog, peer_departing;

  // From their links.
  Offset operation_buffer, operation_bytes, operation_envelope, operation_listener;
  Offset send_peer, send_number, send_synchronous, send_revoking, receive_order;
  Offset place_key, place_message;
  Offset message_peer, message_bytes, message_order, message_receive;

  Offset object_kind;
  Offset comm_context, comm_rank, comm_size, comm_peers, comm_peer_count, comm_remote, comm_collectives, comm_label;
  Offset type_size, type_extent, type_committed, type_label;
  Offset request_state, request_persistent, request_subject;
  Offset window_comm, window_label;
  Offset comm_group, group_members, handler_function;

  // All 0 in a rank of the first release.
  Address awaited;       // an AwaitedRecord
  Address frame_counts;  // a pointer to one FrameCountRecord for each rank, and their number
  Offset request_send, request_receive;
  Offset comm_topology, topology_kind, topology_dims, topology_periods, topology_index, topology_edges;
  Offset comm_attributes, attribute_keyval, attribute_value, keyval_number;
};

struct EnvelopeRecord {
  std::uint64_t context;
  std::int32_t tag, source;
};

struct AwaitedRecord {
  Address thread, handles;  // each handle takes a word
  std::int32_t count, needs_all;
};

// Over the backend, since it was attached.
struct FrameCountRecord {
  std::uint32_t sent, received;
};

struct GroupRecord {
  Address table;  // of int; if null, the members are first + rank * stride
  std::int32_t first, stride;
};

// mpi::LongWait describes the members.
struct WaitRecord {
  Address thread, call;
  std::int64_t since, now;
  std::uint64_t looks;
  Address object, address;
  std::uint32_t resting, by_memory, rivals, unused;
};

enum class ObjectKind : std::uint8_t { kComm = 0, kDatatype = 1, kErrorHandler = 2, kRequest = 8, kWindow = 10 };

enum class TopologyKind : int { kCartesian = 211, kGraph = 212, kDistributedGraph = 213 };
inline constexpr std::uint8_t kActiveRequest = 1;

inline constexpr int kWorldHandle = 0x101;
inline constexpr int kSelfHandle = 0x102;
inline constexpr int kFirstUserHandle = 4096;
inline constexpr int kAnySource = -1;
inline constexpr int kAnyTag = -2;

// The low bits of a context.
enum class Traffic : std::uint8_t { kPointToPoint, kCollective, kPartitioned, kSetup };
inline constexpr std::uint64_t kTrafficMask = 3;
// A collective's tag is its number on the communicator, modulo this.
inline constexpr int kCollectiveTags = 1 << 30;

}  // namespace belay::debug
