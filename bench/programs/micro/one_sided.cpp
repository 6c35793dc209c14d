// One-sided cases. Every rank acts on the next one's window.

#include "micro.h"

namespace micro {
namespace {

enum class Memory { allocated, created };

class Window {
 public:
  Window(Memory memory, int bytes) : own_(bytes) {
    if (memory == Memory::created) {
      MPI_Win_create(own_.data(), bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &handle);
    } else {
      void* base = nullptr;
      // MPICH 4.0 misplaces windows whose size is not a multiple of 16.
      MPI_Win_allocate((bytes + 63) / 64 * 64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &handle);
      std::memset(base, 0, bytes);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  Window(const Window&) = delete;
  ~Window() { MPI_Win_free(&handle); }

  MPI_Win handle = MPI_WIN_NULL;
  const int target = (rank + 1) % ranks;

 private:
  Payload own_;
};

// Times `access` and a flush under a shared lock. `final_stamp` says what the target must hold after so many steps.
template <class Access, class FinalStamp>
double under_lock(Memory memory, int bytes, Access access, FinalStamp final_stamp) {
  const Window window(memory, bytes);
  const Payload payload(bytes);
  long steps = 0;
  MPI_Win_lock(MPI_LOCK_SHARED, window.target, 0, window.handle);
  const double seconds = time_steps([&](long step) { access(window, payload, steps = step); });
  MPI_Get(payload.data(), bytes, MPI_BYTE, window.target, 0, bytes, MPI_BYTE, window.handle);
  MPI_Win_unlock(window.target, window.handle);
  payload.check(final_stamp(steps));
  return seconds;
}

void put_stamp(const Window& window, const Payload& payload, int bytes, long step) {
  payload.write(stamp(step));
  MPI_Put(payload.data(), bytes, MPI_BYTE, window.target, 0, bytes, MPI_BYTE, window.handle);
}

template <Memory kMemory>
double put(int bytes) {
  const auto access = [&](const Window& window, const Payload& payload, long step) {
    put_stamp(window, payload, bytes, step);
    MPI_Win_flush(window.target, window.handle);
  };
  return under_lock(kMemory, bytes, access, [](long steps) { return stamp(steps); });
}

template <Memory kMemory>
double get(int bytes) {
  const auto access = [&](const Window& window, const Payload& payload, long step) {
    if (step == 1) {
      put_stamp(window, payload, bytes, step);
      MPI_Win_flush(window.target, window.handle);
    }
    payload.write(0);
    MPI_Get(payload.data(), bytes, MPI_BYTE, window.target, 0, bytes, MPI_BYTE, window.handle);
    MPI_Win_flush(window.target, window.handle);
    payload.check(stamp(1));
  };
  return under_lock(kMemory, bytes, access, [](long /*steps*/) { return stamp(1); });
}

template <Memory kMemory>
double accumulate(int bytes) {
  const auto access = [&](const Window& window, const Payload& payload, long /*step*/) {
    payload.write(1);
    MPI_Accumulate(payload.data(), bytes / 8, MPI_DOUBLE, window.target, 0, bytes / 8, MPI_DOUBLE, MPI_SUM,
                   window.handle);
    MPI_Win_flush(window.target, window.handle);
  };
  return under_lock(kMemory, bytes, access, [](long steps) { return stamp(steps); });
}

template <Memory kMemory>
double fetch_and_add(int /*size*/) {
  const Window window(kMemory, sizeof(long));
  const long one = 1;
  MPI_Win_lock(MPI_LOCK_SHARED, window.target, 0, window.handle);
  const double seconds = time_steps([&](long step) {
    long before = -1;
    MPI_Fetch_and_op(&one, &before, MPI_LONG, window.target, 0, MPI_SUM, window.handle);
    MPI_Win_flush(window.target, window.handle);
    expect(before == step - 1);
  });
  MPI_Win_unlock(window.target, window.handle);
  return seconds;
}

// A put and a fence.
template <Memory kMemory>
double fence(int bytes) {
  const Window window(kMemory, bytes);
  const Payload payload(bytes);
  long steps = 0;
  MPI_Win_fence(0, window.handle);
  const double seconds = time_steps([&](long step) {
    put_stamp(window, payload, bytes, steps = step);
    MPI_Win_fence(0, window.handle);
  });
  payload.write(0);
  MPI_Get(payload.data(), bytes, MPI_BYTE, window.target, 0, bytes, MPI_BYTE, window.handle);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window.handle);
  payload.check(stamp(steps));
  return seconds;
}

}  // namespace

std::vector<Case> one_sided_cases() {
  constexpr Memory kAllocated = Memory::allocated, kCreated = Memory::created;
  return {{"put-allocated", put<kAllocated>},
          {"put-created", put<kCreated>},
          {"get-allocated", get<kAllocated>},
          {"get-created", get<kCreated>},
          {"accumulate-allocated", accumulate<kAllocated>},
          {"accumulate-created", accumulate<kCreated>},
          {"fetch-add-allocated", fetch_and_add<kAllocated>},
          {"fetch-add-created", fetch_and_add<kCreated>},
          {"fence-allocated", fence<kAllocated>},
          {"fence-created", fence<kCreated>}};
}

}  // namespace micro
