// One-sided operations, on a window over the world that lasts for several of them.
//
// Each rank's part holds a ticket counter, a row of sums, and two areas. An epoch writes one area and reads back what
// the epoch before wrote to the other, so a window that a restart brings back wrongly is noticed.
#include <algorithm>
#include <cstring>
#include <memory>

#include "buffer.h"
#include "operations.h"

namespace soak {
namespace {

constexpr int kSums = 700;
constexpr int kArea = 300'000;

struct Part {
  Word tickets;
  Word sums[kSums];
  unsigned char areas[2][kArea];
};

class Window {
 public:
  explicit Window(Step& step) : bases_(step.size) {
    const int kind = step.shared.below(4);
    if (kind < 2) {
      MPI_Win_allocate(sizeof(Part), 1, MPI_INFO_NULL, step.comm, &part_, &handle_);
    } else if (part_ = (owned_ = std::make_unique<Part>()).get(); kind == 2) {
      MPI_Win_create(part_, sizeof(Part), 1, MPI_INFO_NULL, step.comm, &handle_);
    } else {
      MPI_Win_create_dynamic(MPI_INFO_NULL, step.comm, &handle_);
      MPI_Win_attach(handle_, part_, sizeof(Part));
      MPI_Aint base = 0;
      MPI_Get_address(part_, &base);
      MPI_Allgather(&base, 1, MPI_AINT, bases_.data(), 1, MPI_AINT, step.comm);
    }
    std::memset(part_, 0, offsetof(Part, areas));
    MPI_Barrier(step.comm);
  }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() { MPI_Win_free(&handle_); }

  void run_epoch(Step& step) {
    const int distance = step.shared.below(step.size);
    const int target = step.neighbour(distance);
    const int origin = step.neighbour(-distance);
    const Written next{step.shared.next(), step.shared.length(kArea), 1 - last_.area};
    const std::vector<Word> terms(1 + step.shared.below(kSums), step.key(0));
    const int count = static_cast<int>(terms.size());
    const auto area = [&](int index) { return bases_[target] + offsetof(Part, areas) + index * kArea; };
    Buffer out(next.length, step.own);
    Buffer in(last_.length, step.own);
    out.fill(mix(next.key, target));
    const Word one = 1;
    Word ticket = 0;

    const int mode = step.shared.below(4);
    open(step, mode, origin, target);
    MPI_Put(out.data(), out.count, out.type, target, area(next.area), next.length, MPI_BYTE, handle_);
    MPI_Get(in.data(), in.count, in.type, target, area(last_.area), last_.length, MPI_BYTE, handle_);
    step.dawdle();
    MPI_Accumulate(terms.data(), count, MPI_UINT64_T, target, bases_[target] + offsetof(Part, sums), count,
                   MPI_UINT64_T, MPI_SUM, handle_);
    MPI_Fetch_and_op(&one, &ticket, MPI_UINT64_T, target, bases_[target], MPI_SUM, handle_);
    close(step, mode, target);

    for (int index = 0; index < count; ++index) sums_[index] += terms[index];
    in.check(step, mix(last_.key, target));
    step.expect(ticket == tickets_++, "a fetch-and-add got the wrong value");
    MPI_Win_lock(MPI_LOCK_SHARED, step.rank, 0, handle_);
    step.expect(std::ranges::equal(part_->sums, sums_), "an accumulate was lost or doubled");
    step.expect_bytes({part_->areas[next.area], static_cast<std::size_t>(next.length)},
                      pattern(mix(next.key, step.rank), next.length), "a put is wrong");
    MPI_Win_unlock(step.rank, handle_);
    MPI_Barrier(step.comm);
    last_ = next;
  }

  // All ranks add to the first sum of one rank by reading and writing it, which only the lock makes safe.
  void contend(Step& step) {
    const int target = step.shared.below(step.size);
    const MPI_Aint at = bases_[target] + static_cast<MPI_Aint>(offsetof(Part, sums));
    Word value = 0;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, handle_);
    MPI_Get(&value, 1, MPI_UINT64_T, target, at, 1, MPI_UINT64_T, handle_);
    MPI_Win_flush(target, handle_);
    step.dawdle();
    ++value;
    MPI_Put(&value, 1, MPI_UINT64_T, target, at, 1, MPI_UINT64_T, handle_);
    MPI_Win_unlock(target, handle_);
    MPI_Barrier(step.comm);
    if (step.rank == target) sums_[0] += step.size;
  }

 private:
  enum Mode { kFence, kPairs, kLock, kLockAll };

  struct Written {
    Word key = 0;
    int length = 0;
    int area = 0;
  };

  void open(Step& step, int mode, int origin, int target) {
    if (mode == kFence) MPI_Win_fence(MPI_MODE_NOPRECEDE, handle_);
    if (mode == kLock) MPI_Win_lock(step.own.one_in(2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, handle_);
    if (mode == kLockAll) MPI_Win_lock_all(0, handle_);
    if (mode != kPairs) return;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group origins = MPI_GROUP_NULL;
    MPI_Group targets = MPI_GROUP_NULL;
    MPI_Win_get_group(handle_, &all);
    MPI_Group_incl(all, 1, &origin, &origins);
    MPI_Group_incl(all, 1, &target, &targets);
    MPI_Win_post(origins, 0, handle_);
    MPI_Win_start(targets, 0, handle_);
    for (MPI_Group* group : {&all, &origins, &targets}) MPI_Group_free(group);
  }

  void close(Step& step, int mode, int target) {
    if (mode == kFence) MPI_Win_fence(MPI_MODE_NOSUCCEED, handle_);
    if (mode == kPairs) MPI_Win_complete(handle_), MPI_Win_wait(handle_);
    if (mode == kLock) MPI_Win_unlock(target, handle_);
    if (mode == kLockAll) MPI_Win_unlock_all(handle_);
    if (mode >= kLock) MPI_Barrier(step.comm);
  }

  MPI_Win handle_ = MPI_WIN_NULL;
  std::unique_ptr<Part> owned_;
  Part* part_ = nullptr;
  std::vector<MPI_Aint> bases_;
  Written last_;
  Word tickets_ = 0;
  Word sums_[kSums] = {};
};

std::unique_ptr<Window> window;

}  // namespace

void one_sided(Step& step) {
  if (step.shared.one_in(5) || !window) window = std::make_unique<Window>(step);
  if (step.shared.one_in(3)) window->contend(step);
  window->run_epoch(step);
}

void finish_windows() { window.reset(); }

}  // namespace soak
