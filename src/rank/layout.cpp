// Tells debuggers where things are. This file alone is compiled without access control, so that no class need
// befriend it.
#include <cstddef>

#include "debug/layout.h"
#include "mpi/attr/keyval_offset.h"
#include "mpi/core/engine.h"
#include "mpi/core/process.h"
#include "mpi/core/request.h"
#include "mpi/core/waits.h"
#include "mpi/datatype/datatype.h"
#include "mpi/p2p/awaited.h"
#include "mpi/p2p/requests.h"
#include "mpi/rma/window.h"
#include "rank/debugging.h"
#include "transport/backend/frame_counts.h"

extern "C" {
__attribute__((visibility("default"))) belay::debug::Layout belay_debug_layout{};
}

namespace belay::rank {
namespace {

using channel::Endpoint;
using channel::Inbound;
using channel::Operation;
using debug::ObjectKind;
using mpi::Comm;
using mpi::Kind;

constexpr bool same_kind(ObjectKind theirs, Kind ours) { return static_cast<int>(theirs) == static_cast<int>(ours); }
static_assert(same_kind(ObjectKind::kComm, Kind::comm) && same_kind(ObjectKind::kDatatype, Kind::datatype) &&
              same_kind(ObjectKind::kErrorHandler, Kind::errhandler) &&
              same_kind(ObjectKind::kRequest, Kind::request) && same_kind(ObjectKind::kWindow, Kind::win));
static_assert(sizeof(debug::WaitRecord) == sizeof(mpi::LongWait) &&
              offsetof(debug::WaitRecord, rivals) == offsetof(mpi::LongWait, rivals));
static_assert(sizeof(debug::EnvelopeRecord) == sizeof(channel::Envelope) &&
              offsetof(debug::EnvelopeRecord, tag) == offsetof(channel::Envelope, tag));
static_assert(sizeof(debug::GroupRecord) == sizeof(mpi::Group::Map) &&
              offsetof(debug::GroupRecord, first) == offsetof(mpi::Group::Map, first));
static_assert(sizeof(debug::AwaitedRecord) == sizeof(mpi::Awaited) &&
              offsetof(debug::AwaitedRecord, needs_all) == offsetof(mpi::Awaited, needs_all));
static_assert(sizeof(debug::FrameCountRecord) == sizeof(transport::FrameCount));
static_assert(static_cast<int>(debug::TopologyKind::kCartesian) == MPI_CART &&
              static_cast<int>(debug::TopologyKind::kGraph) == MPI_GRAPH &&
              static_cast<int>(debug::TopologyKind::kDistributedGraph) == MPI_DIST_GRAPH);
static_assert(debug::kActiveRequest == static_cast<int>(mpi::Request::State::active));
static_assert(debug::kFirstUserHandle == mpi::Object::kFirstUserName);
static_assert(static_cast<std::uint64_t>(debug::Traffic::kCollective) == mpi::kCollectiveContext);

debug::Address address_of(const void* variable) { return reinterpret_cast<debug::Address>(variable); }

#define BELAY_TABLE(member) \
  { offsetof(Endpoint, member.buckets_), offsetof(Endpoint, member.mask_) }  // NOLINT

void describe_channel(debug::Layout& layout) {
  layout.head_bytes = sizeof(Link);
  layout.new_receives = offsetof(Endpoint, matcher_.unfiled_);
  layout.stalled_sends = offsetof(Endpoint, stalled_);
  layout.busy_peers = offsetof(Endpoint, busy_);
  layout.filed_receives = BELAY_TABLE(matcher_.posted_);
  layout.unexpected = BELAY_TABLE(matcher_.unexpected_);
  layout.awaiting_sends = BELAY_TABLE(awaiting_);
  layout.arriving = BELAY_TABLE(arriving_);
  layout.peer_backlog = offsetof(channel::Peer, backlog);
  layout.peer_departing = offsetof(channel::Peer, departing);
  layout.operation_buffer = offsetof(Operation, buffer.base);
  layout.operation_bytes = offsetof(Operation, buffer.bytes);
  layout.operation_envelope = offsetof(Operation, envelope);
  layout.operation_listener = offsetof(Operation, listener);
  layout.send_peer = offsetof(channel::Send, peer);
  layout.send_number = offsetof(channel::Send, number);
  layout.send_synchronous = offsetof(channel::Send, synchronous);
  layout.send_revoking = offsetof(channel::Send, revoking);
  layout.receive_order = offsetof(channel::Receive, order);
  layout.place_key = offsetof(Inbound::Place, key);
  layout.place_message = offsetof(Inbound::Place, message);
  layout.message_peer = offsetof(Inbound, peer);
  layout.message_bytes = offsetof(Inbound, bytes);
  layout.message_order = offsetof(Inbound, order);
  layout.message_receive = offsetof(Inbound, receive);
}

void describe_objects(debug::Layout& layout) {
  layout.object_kind = offsetof(mpi::Object, kind_);
  layout.comm_context = offsetof(Comm, context_);
  layout.comm_rank = offsetof(Comm, rank_);
  layout.comm_size = offsetof(Comm, size_);
  layout.comm_peers = offsetof(Comm, peers_);
  layout.comm_peer_count = offsetof(Comm, peer_count_);
  layout.comm_remote = offsetof(Comm, remote_);
  layout.comm_collectives = offsetof(Comm, collective_tag_);
  layout.comm_label = offsetof(Comm, label);
  layout.type_size = offsetof(mpi::Datatype, size_);
  layout.type_extent = offsetof(mpi::Datatype, extent_);
  layout.type_committed = offsetof(mpi::Datatype, committed_);
  layout.type_label = offsetof(mpi::Datatype, label);
  layout.request_state = offsetof(mpi::Request, state_);
  layout.request_persistent = offsetof(mpi::Request, persistent_);
  layout.request_subject = offsetof(mpi::Request, subject_);
  layout.window_comm = offsetof(mpi::rma::Window, comm_);
  layout.window_label = offsetof(mpi::rma::Window, label);
  layout.comm_group = offsetof(Comm, group_);
  layout.group_members = offsetof(mpi::Group, map_);
  layout.handler_function = offsetof(mpi::ErrorHandler, function_.function_);
  layout.request_send = offsetof(mpi::SendRequest, send_);
  layout.request_receive = offsetof(mpi::ReceiveRequest, receive_);
  layout.comm_topology = offsetof(Comm, topology_);
  layout.topology_kind = offsetof(mpi::Topology, kind);
  layout.topology_dims = offsetof(mpi::Topology, dims);
  layout.topology_periods = offsetof(mpi::Topology, periods);
  layout.topology_index = offsetof(mpi::Topology, index);
  layout.topology_edges = offsetof(mpi::Topology, edges);
  layout.comm_attributes = offsetof(Comm, attributes.entries_);
  layout.attribute_keyval = sizeof(void*) + offsetof(mpi::Attributes::Entry, keyval);
  layout.attribute_value = sizeof(void*) + offsetof(mpi::Attributes::Entry, value.bits);
  layout.keyval_number = mpi::keyval_number_offset();
}

}  // namespace

std::uint64_t publish_layout() {
  debug::Layout& layout = belay_debug_layout;
  layout.rank = address_of(&mpi::process.rank);
  layout.endpoint = address_of(&mpi::engine.endpoint);
  layout.favoured_call = address_of(&mpi::gate.favoured_call_);
  layout.other_call = address_of(&mpi::gate.mutex_call_);
  layout.handles = address_of(&mpi::handles.objects_);
  layout.handle_count = address_of(&mpi::handles.size_);
  layout.probed = address_of(&mpi::long_waits.probed);
  layout.waits = address_of(mpi::long_waits.places.data());
  layout.awaited = address_of(&mpi::awaited);
  layout.frame_counts = address_of(&transport::frame_counts);
  layout.wait_count = mpi::long_waits.places.size();
  describe_channel(layout);
  describe_objects(layout);
  layout.bytes = sizeof layout;
  return address_of(&layout);
}

}  // namespace belay::rank
