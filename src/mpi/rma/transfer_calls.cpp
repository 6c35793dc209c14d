// Put, get and the atomic calls: each checks its arguments and makes them a Transfer. The steps are forced inline,
// since passing them through memory costs more than the work on a shared window.

#include "arch/copy.h"
#include "mpi/api.h"
#include "mpi/rma/window.h"

namespace belay::mpi {
namespace {

using rma::Action;
using rma::Transfer;
using rma::TransferRequest;
using rma::Window;

// A buffer of the origin's.
struct LocalItems {
  [[gnu::always_inline]] LocalItems(const void* base, MPI_Count count, MPI_Datatype handle)
      : type(Datatype::committed(handle)), buffer(checked_buffer(base, count, type)) {}

  const Datatype& type;
  channel::Buffer buffer;
};

// The items in the target's memory. Their buffer has no bytes if the target is MPI_PROC_NULL.
struct RemoteItems {
  [[gnu::always_inline]] RemoteItems(MPI_Win win, int rank, MPI_Aint disp, MPI_Count count, MPI_Datatype handle)
      : window(Window::from(win)), rank(rank), type(Datatype::committed(handle)) {
    MPI_Count bytes = 0;
    if (count < 0 || __builtin_mul_overflow(count, type.size(), &bytes))
      error(MPI_ERR_COUNT, "the target's count is {}", count);
    if (rank == MPI_PROC_NULL) return;
    window.check_rank(rank);
    if (window.flavor() == MPI_WIN_FLAVOR_DYNAMIC)
      buffer = type.buffer(reinterpret_cast<void*>(disp), count);
    else
      place_in_segment(disp, count);
    window.admit(rank);
  }

  [[gnu::always_inline]] void place_in_segment(MPI_Aint disp, MPI_Count count) {
    const rma::Segment& segment = window.segment(rank);
    MPI_Aint offset = 0;
    if (disp < 0 || __builtin_mul_overflow(disp, segment.disp_unit, &offset))
      error(MPI_ERR_DISP, "the target's displacement is {}", disp);
    buffer = type.buffer(reinterpret_cast<void*>(offset), count);
    if (buffer.bytes == 0) return;
    Footprint touched{0, buffer.bytes};
    if (buffer.layout) touched = type.footprint(count);
    const MPI_Aint first = reinterpret_cast<MPI_Aint>(buffer.base) + touched.first;
    if (first < 0 || first > segment.size || touched.bytes > static_cast<std::size_t>(segment.size - first))
      error(MPI_ERR_RMA_RANGE, "{} bytes from offset {} do not lie in the {} bytes of rank {}'s window", touched.bytes,
            first, segment.size, rank);
  }

  Window& window;
  int rank;
  const Datatype& type;
  channel::Buffer buffer;
};

// As between a send and a receive, the data may be shorter than its room. Shortens that to fit.
void fit_room(const channel::Buffer& data, channel::Buffer& room, int rank) {
  if (data.bytes > room.bytes && rank != MPI_PROC_NULL)
    error(MPI_ERR_TRUNCATE, "{} bytes do not fit in a buffer of {}", data.bytes, room.bytes);
  room.bytes = std::min(room.bytes, data.bytes);
}

[[gnu::always_inline]] inline void issue(const RemoteItems& target, Transfer&& transfer, MPI_Request* request) {
  Window& window = target.window;
  if (!request) {
    if (transfer.place.bytes != 0) window.transfer(transfer);
    return;
  }
  const Ref<TransferRequest> pending = make<TransferRequest>(window.name());
  transfer.request = pending.get();
  if (transfer.place.bytes != 0) window.transfer(transfer);
  *request = pending->launch();
}

void issue_put(const LocalItems& origin, RemoteItems&& target, MPI_Request* request) {
  fit_room(origin.buffer, target.buffer, target.rank);
  issue(target, {Action::put, target.rank, target.buffer, origin.buffer}, request);
}

void issue_get(LocalItems&& result, const RemoteItems& target, MPI_Request* request) {
  fit_room(target.buffer, result.buffer, target.rank);
  issue(target, {Action::get, target.rank, target.buffer, {}, result.buffer}, request);
}

[[gnu::always_inline]] inline const Op& accumulate_op(MPI_Op handle, const LocalItems& origin, const Datatype& target) {
  const Op& op = Op::from(handle);
  op.check_for_accumulate(target);
  const auto scalar_of = [](const Datatype& type) { return type.element() ? type.element()->scalar() : Scalar::none; };
  if (handle != MPI_REPLACE && origin.buffer.bytes != 0 && scalar_of(origin.type) != scalar_of(target))
    error(MPI_ERR_TYPE, "the origin's and the target's datatypes are made of different predefined types");
  return op;
}

[[gnu::always_inline]] inline void issue_accumulate(const LocalItems& origin, RemoteItems&& target, MPI_Op handle,
                                                    MPI_Request* request) {
  if (handle == MPI_NO_OP) error(MPI_ERR_OP, "MPI_NO_OP is only for calls that fetch");
  const Op& op = accumulate_op(handle, origin, target.type);
  fit_room(origin.buffer, target.buffer, target.rank);
  issue(target, {Action::accumulate, target.rank, target.buffer, origin.buffer, {}, &op, target.type.element()},
        request);
}

[[gnu::always_inline]] inline void issue_fetch(const void* origin_addr, MPI_Count origin_count,
                                               MPI_Datatype origin_datatype, LocalItems&& result, RemoteItems&& target,
                                               MPI_Op handle, MPI_Request* request) {
  // MPI_NO_OP ignores the origin's arguments.
  const bool writes = handle != MPI_NO_OP;
  const LocalItems origin =
      writes ? LocalItems(origin_addr, origin_count, origin_datatype) : LocalItems(nullptr, 0, MPI_BYTE);
  const Op& op = accumulate_op(handle, origin, target.type);
  if (writes) fit_room(origin.buffer, target.buffer, target.rank);
  fit_room(target.buffer, result.buffer, target.rank);
  issue(target,
        {Action::fetch_and_accumulate, target.rank, target.buffer, origin.buffer, result.buffer, &op,
         target.type.element()},
        request);
}

// The usual put or get on a shared window: the same predefined items on both sides. No memory if the call is anything
// else.
struct PlainRun {
  [[gnu::always_inline]] PlainRun(const void* buffer, MPI_Count count, MPI_Datatype handle, int rank, MPI_Aint disp,
                                  MPI_Win win) {
    const Datatype* type = Datatype::find(handle);
    window = Window::find(win);
    if (type && window && type->elementary() && type->contiguous() && buffer > MPI_IN_PLACE && count > 0 &&
        count <= INT32_MAX) {
      bytes = count * type->size();
      memory = window->reach(rank, disp, bytes);
    }
  }

  Window* window;
  std::byte* memory = nullptr;
  MPI_Aint bytes = 0;
};

void require_elementary(MPI_Datatype handle) {
  if (!Datatype::from(handle).elementary()) error(MPI_ERR_TYPE, "this call takes only a predefined datatype");
}

}  // namespace

void api::Put(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype, int target_rank,
              MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype, MPI_Win win) {
  if (origin_datatype == target_datatype && origin_count == target_count) {
    const PlainRun run(origin_addr, origin_count, origin_datatype, target_rank, target_disp, win);
    if (run.memory) return arch::copy_bytes(run.memory, origin_addr, run.bytes);
  }
  issue_put({origin_addr, origin_count, origin_datatype},
            {win, target_rank, target_disp, target_count, target_datatype}, nullptr);
}

void api::Rput(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype, int target_rank,
               MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype, MPI_Win win,
               MPI_Request* request) {
  issue_put({origin_addr, origin_count, origin_datatype},
            {win, target_rank, target_disp, target_count, target_datatype}, &required(request, "request"));
}

void api::Get(void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype, int target_rank,
              MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype, MPI_Win win) {
  if (origin_datatype == target_datatype && origin_count == target_count) {
    const PlainRun run(origin_addr, origin_count, origin_datatype, target_rank, target_disp, win);
    if (run.memory) {
      arch::copy_bytes(origin_addr, run.memory, run.bytes);
      return run.window->keep_moving();
    }
  }
  issue_get({origin_addr, origin_count, origin_datatype},
            {win, target_rank, target_disp, target_count, target_datatype}, nullptr);
}

void api::Rget(void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype, int target_rank,
               MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype, MPI_Win win,
               MPI_Request* request) {
  issue_get({origin_addr, origin_count, origin_datatype},
            {win, target_rank, target_disp, target_count, target_datatype}, &required(request, "request"));
}

void api::Accumulate(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype, int target_rank,
                     MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op,
                     MPI_Win win) {
  issue_accumulate({origin_addr, origin_count, origin_datatype},
                   {win, target_rank, target_disp, target_count, target_datatype}, op, nullptr);
}

void api::Raccumulate(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype, int target_rank,
                      MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op,
                      MPI_Win win, MPI_Request* request) {
  issue_accumulate({origin_addr, origin_count, origin_datatype},
                   {win, target_rank, target_disp, target_count, target_datatype}, op, &required(request, "request"));
}

void api::Get_accumulate(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                         void* result_addr, MPI_Count result_count, MPI_Datatype result_datatype, int target_rank,
                         MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op,
                         MPI_Win win) {
  issue_fetch(origin_addr, origin_count, origin_datatype, {result_addr, result_count, result_datatype},
              {win, target_rank, target_disp, target_count, target_datatype}, op, nullptr);
}

void api::Rget_accumulate(const void* origin_addr, MPI_Count origin_count, MPI_Datatype origin_datatype,
                          void* result_addr, MPI_Count result_count, MPI_Datatype result_datatype, int target_rank,
                          MPI_Aint target_disp, MPI_Count target_count, MPI_Datatype target_datatype, MPI_Op op,
                          MPI_Win win, MPI_Request* request) {
  issue_fetch(origin_addr, origin_count, origin_datatype, {result_addr, result_count, result_datatype},
              {win, target_rank, target_disp, target_count, target_datatype}, op, &required(request, "request"));
}

void api::Fetch_and_op(const void* origin_addr, void* result_addr, MPI_Datatype datatype, int target_rank,
                       MPI_Aint target_disp, MPI_Op op, MPI_Win win) {
  require_elementary(datatype);
  issue_fetch(origin_addr, 1, datatype, {result_addr, 1, datatype}, {win, target_rank, target_disp, 1, datatype}, op,
              nullptr);
}

void api::Compare_and_swap(const void* origin_addr, const void* compare_addr, void* result_addr, MPI_Datatype datatype,
                           int target_rank, MPI_Aint target_disp, MPI_Win win) {
  require_elementary(datatype);
  const LocalItems origin(origin_addr, 1, datatype);
  const LocalItems compare(compare_addr, 1, datatype);
  const LocalItems result(result_addr, 1, datatype);
  if (origin.type.scalar() > Scalar::logical128)
    error(MPI_ERR_TYPE, "only integers, logicals and bytes can be compared");
  const RemoteItems target(win, target_rank, target_disp, 1, datatype);
  issue(target,
        {Action::compare_and_swap, target_rank, target.buffer, origin.buffer, result.buffer, nullptr, nullptr,
         compare_addr},
        nullptr);
}

}  // namespace belay::mpi
