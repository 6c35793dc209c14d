// One collective call, as the Schedule that its algorithm writes to. A BlockingCall performs each step when told; a
// BackgroundCall records them and is the request that performs them later.
//
// A schedule's peers are the communicator's. On an intercommunicator the ranks of the local group follow those.
//
// A message that is too long for its buffer does not stop the schedule, since other ranks depend on it. It is reported
// at the end.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "base/pool.h"
#include "mpi/coll/algorithm/algorithms.h"
#include "mpi/coll/workspace.h"
#include "mpi/comm/comm.h"
#include "mpi/core/progress.h"
#include "mpi/core/request.h"

namespace belay::mpi::coll {

using algorithm::Blocks;
using algorithm::Buffer;
using algorithm::Side;

struct CachedShape final : Extension {
  template <class... Args>
  explicit CachedShape(const Args&... arguments) : shape(arguments...) {}
  static void make(Comm& comm);

  algorithm::Shape shape;
};

// Blocking calls take their tags from the lower half. A persistent call keeps its tag while the counter that it shares
// with nonblocking calls goes round, so those two split the upper half.
inline constexpr int kBlockingTags = 1 << 30;
inline constexpr int kNonblockingTags = 1 << 29;

class Call : public algorithm::Schedule {
 public:
  Call(const Call&) = delete;

  Comm& comm() const { return *comm_; }
  // Of the local group.
  const algorithm::Shape& shape() const {
    if (!comm_->collectives) [[unlikely]]
      CachedShape::make(*comm_);
    return static_cast<const CachedShape&>(*comm_->collectives).shape;
  }
  algorithm::inter::Groups groups() const { return {shape(), comm_->peer_count()}; }

  // These check a handle, and keep its object for as long as the call.
  const Datatype& use(MPI_Datatype handle) { return keep(Datatype::committed(handle)); }
  algorithm::Reducer use(MPI_Op handle, const Datatype& type) {
    PreparedReduction& reduction = workspace_->reduction;
    const Op& op = keep(Op::from(handle));
    if (!reduction.serves(op, type)) [[unlikely]]
      reduction.prepare(op, type);
    return {*this, reduction};
  }

  std::byte* scratch(std::size_t bytes) final { return workspace_->scratch.take(bytes); }

 protected:
  Call(Comm& comm, unsigned tag) : comm_(comm), workspace_(Workspace::lease()), tag_(static_cast<int>(tag)) {}
  ~Call() = default;

  // Performing steps. Without a number, a send takes the next.
  void perform_send(int peer, const Buffer& buffer, std::optional<channel::Number> number);
  void perform_receive(int peer, const Buffer& buffer);
  void perform_receive_combined(int peer, Side theirs, const std::byte* own, std::byte* out, std::size_t count);
  void perform_copy(const Buffer& from, const Buffer& to);
  void perform_reduce(const algorithm::Operands& operands);
  bool receives_done();
  bool all_done();

  int job_rank(int peer) const;
  bool truncated() const { return truncation_.offered != 0; }
  // Says what was cut, and forgets it.
  std::string take_truncation();

  Ref<Comm> comm_;
  Workspace::Lease workspace_;
  channel::Listener* listener_ = nullptr;

 private:
  struct Truncation {
    std::size_t offered = 0;
    std::size_t room = 0;
  };

  template <class T>
  const T& keep(const T& object) {
    if (!object.predefined()) [[unlikely]]
      workspace_->keep(object);
    return object;
  }
  void send_later(int job_rank, const channel::Envelope& envelope, const Buffer& buffer,
                  std::optional<channel::Number> number);
  void post(Incoming& receive, int peer, const Buffer& buffer);

  int tag_;
  Truncation truncation_;
};

class BlockingCall final : public Call {
 public:
  explicit BlockingCall(Comm& comm) : Call(comm, comm.next_collective_tag() % kBlockingTags) {}

  // Throws what went wrong on the way.
  void finish() {
    if (!workspace_->idle()) await_all();
    if (truncated()) [[unlikely]]
      report_truncation();
  }

  void receive_combined(int peer, Side theirs, const std::byte* own, std::byte* out, std::size_t count) override;
  void await_receives() override;
  void await_all() override;
  void reduce(const algorithm::Operands& operands) override;

 private:
  void start_send(int peer, const Buffer& buffer) override;
  void start_receive(int peer, const Buffer& buffer) override;
  void copy_now(const Buffer& from, const Buffer& to) override;
  [[noreturn, gnu::cold]] void report_truncation();
};

class BackgroundCall final : public Request, public Call, private Task, public Pooled<BackgroundCall> {
 public:
  enum class Use { once, persistent };
  BackgroundCall(Comm& comm, Use use);

  void receive_combined(int peer, Side theirs, const std::byte* own, std::byte* out, std::size_t count) override;
  void await_receives() override;
  void await_all() override;
  void reduce(const algorithm::Operands& operands) override;

 private:
  void start_send(int peer, const Buffer& buffer) override;
  void start_receive(int peer, const Buffer& buffer) override;
  void copy_now(const Buffer& from, const Buffer& to) override;

  Step& record(Step::Kind kind, int peer = 0);

  void begin() override;
  void run() override;
  // Returns false if the step has to wait.
  bool perform(const Step& step, bool numbered);

  std::size_t next_step_ = 0;
  bool running_ = false;
};

// The three forms of a collective. `describe` checks the arguments, and then writes the schedule.

template <auto describe, class... Args>
void blocking(Comm& comm, const Args&... arguments) {
  BlockingCall call(comm);
  describe(call, arguments...);
  call.finish();
}

template <auto describe, class... Args>
void blocking(MPI_Comm comm, const Args&... arguments) {
  blocking<describe>(Comm::from(comm), arguments...);
}

template <auto describe, class... Args>
void nonblocking(MPI_Comm comm, MPI_Request* request, const Args&... arguments) {
  const auto call = make<BackgroundCall>(Comm::from(comm), BackgroundCall::Use::once);
  MPI_Request& handle = required(request, "request");
  describe(*call, arguments...);
  handle = call->launch();
}

// No hint is understood, but the handle must be valid.
void check_hints(MPI_Info info);

template <auto describe, class... Args>
void persistent(MPI_Comm comm, MPI_Info info, MPI_Request* request, const Args&... arguments) {
  const auto call = make<BackgroundCall>(Comm::from(comm), BackgroundCall::Use::persistent);
  MPI_Request& handle = required(request, "request");
  check_hints(info);
  describe(*call, arguments...);
  handle = call->persist();
}

}  // namespace belay::mpi::coll
