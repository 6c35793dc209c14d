// One-sided communication. Every case runs on each kind of window, and so over both shared memory and messages.

#include <algorithm>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "mpi/suite.h"

namespace {

using Longs = std::vector<long>;

constexpr int kSlots = 40000;
// On both sides of the lengths at which data leaves the stream of records, is copied by its origin, and needs a
// rendezvous.
constexpr int kLengths[] = {1, 128, 129, 3000, kSlots / 2};

Longs counting(int length, long first) {
  Longs values(length);
  std::iota(values.begin(), values.end(), first);
  return values;
}

class Window : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    constexpr MPI_Aint kBytes = kSlots * sizeof(long);
    if (GetParam() == MPI_WIN_FLAVOR_ALLOCATE)
      OK(MPI_Win_allocate(kBytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &slots, &win));
    else if (GetParam() == MPI_WIN_FLAVOR_CREATE)
      OK(MPI_Win_create(slots, kBytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    else
      OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    std::fill_n(slots, kSlots, 0);
    MPI_Aint base = 0;
    if (GetParam() == MPI_WIN_FLAVOR_DYNAMIC) {
      OK(MPI_Win_attach(win, slots, kBytes));
      OK(MPI_Get_address(slots, &base));
    }
    OK(MPI_Allgather(&base, 1, MPI_AINT, bases.data(), 1, MPI_AINT, MPI_COMM_WORLD));
  }
  void TearDown() override { OK(MPI_Win_free(&win)); }

  MPI_Aint at(int target, int slot) const { return MPI_Aint_add(bases[target], slot * sizeof(long)); }
  Longs own(int first, int length) const { return {slots + first, slots + first + length}; }
  int put(const Longs& values, int target, int slot) const {
    return MPI_Put(values.data(), values.size(), MPI_LONG, target, at(target, slot), values.size(), MPI_LONG, win);
  }
  int get(Longs& values, int target, int slot) const {
    return MPI_Get(values.data(), values.size(), MPI_LONG, target, at(target, slot), values.size(), MPI_LONG, win);
  }
  int accumulate(const Longs& values, MPI_Op op, int target, int slot) const {
    return MPI_Accumulate(values.data(), values.size(), MPI_LONG, target, at(target, slot), values.size(), MPI_LONG, op,
                          win);
  }
  // Ends a passive epoch on all ranks.
  void unlock_all() const {
    OK(MPI_Win_unlock_all(win));
    OK(MPI_Barrier(MPI_COMM_WORLD));
  }

  const int rank = suite::rank();
  const int size = suite::size();
  const int right = (rank + 1) % size;
  const int left = (rank + size - 1) % size;
  Longs storage = Longs(kSlots);
  long* slots = storage.data();
  std::vector<MPI_Aint> bases = std::vector<MPI_Aint>(size);
  MPI_Win win = MPI_WIN_NULL;
};

INSTANTIATE_TEST_SUITE_P(Flavors, Window,
                         testing::Values(MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_DYNAMIC));

TEST_P(Window, AFenceSeparatesOneRanksPutFromAnothersGet) {
  OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, win));
  for (const int length : kLengths) {
    const Longs out = counting(length, length + rank);
    Longs in(length);
    OK(put(out, right, 5));
    OK(MPI_Win_fence(0, win));
    EXPECT_EQ(own(5, length), counting(length, length + left));
    OK(get(in, left, 5));
    OK(MPI_Win_fence(0, win));
    EXPECT_EQ(in, counting(length, length + (left + size - 1) % size));
  }
}

TEST_P(Window, AnAccessWaitsForItsExposure) {
  MPI_Group world = MPI_GROUP_NULL, origin = MPI_GROUP_NULL, target = MPI_GROUP_NULL;
  OK(MPI_Win_get_group(win, &world));
  OK(MPI_Group_incl(world, 1, &left, &origin));
  OK(MPI_Group_incl(world, 1, &right, &target));
  for (int round = 0; round < 50; ++round) {
    const int length = kLengths[round % std::size(kLengths)];
    std::fill_n(slots, length, -1);
    OK(MPI_Win_post(origin, 0, win));
    OK(MPI_Win_start(target, 0, win));
    const Longs out = counting(length, round);
    OK(put(out, right, 0));
    OK(MPI_Win_complete(win));
    if (round % 2) {
      OK(MPI_Win_wait(win));
    }
    for (int ended = round % 2; !ended;) OK(MPI_Win_test(win, &ended));
    EXPECT_EQ(own(0, length), out);
  }
}

TEST_P(Window, AnExclusiveLockKeepsOthersOut) {
  constexpr int kRounds = 40;
  for (int round = 0; round < kRounds; ++round) {
    Longs values(round < kRounds / 2 ? kSlots / 2 : 200);
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
    OK(get(values, 0, 0));
    OK(MPI_Win_flush(0, win));
    for (long& value : values) ++value;
    OK(put(values, 0, 0));
    OK(MPI_Win_unlock(0, win));
    OK(MPI_Win_lock_all(0, win));
    OK(get(values, 0, 0));
    OK(MPI_Win_unlock_all(win));
    EXPECT_EQ(values.front(), values.back());
    if (round + 1 == kRounds / 2) {
      OK(MPI_Barrier(MPI_COMM_WORLD));
    }
  }
  OK(MPI_Barrier(MPI_COMM_WORLD));
  EXPECT_EQ(slots[0], rank == 0 ? kRounds * size : 0);
}

TEST_P(Window, LongAndShortAccumulatesAreAtomicAgainstEachOther) {
  constexpr int kRounds = 30;
  const Longs ones(kSlots / 2, 1);
  OK(MPI_Win_lock_all(0, win));
  for (int round = 0; round < kRounds; ++round) {
    long before = 0;
    OK(accumulate(ones, MPI_SUM, 0, 0));
    OK(MPI_Fetch_and_op(ones.data(), &before, MPI_LONG, 0, at(0, 0), MPI_SUM, win));
    OK(MPI_Win_flush_local(0, win));
    EXPECT_GT(before, 2 * round);
    for (long expected = before, seen = -1; seen != expected;) {
      if (seen >= 0) expected = seen;
      const long next = expected + 1;
      OK(MPI_Compare_and_swap(&next, &expected, &seen, MPI_LONG, 0, at(0, 0), win));
      OK(MPI_Win_flush(0, win));
    }
  }
  unlock_all();
  EXPECT_EQ(own(0, 2), (rank == 0 ? Longs{3L * kRounds * size, 1L * kRounds * size} : Longs{0, 0}));
}

// Each rank is the only origin of its target, so a plain array can follow along.
TEST_P(Window, RandomAccumulatesKeepTheirOrder) {
  struct Step {
    Longs operand, fetched, expected;
  };
  std::mt19937 random(rank);
  std::vector<Step> steps(120);
  Longs model(kSlots), whole(kSlots);
  OK(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win));
  for (Step& step : steps) {
    const int length = 1 + random() % kLengths[random() % 4], stride = 1 + random() % 2, first = random() % 50;
    const MPI_Op op = std::vector{MPI_SUM, MPI_REPLACE, MPI_NO_OP}[random() % 3];
    step = {counting(length, random() % 1000), Longs(length), {}};
    for (int i = 0; i < length; ++i) {
      long& slot = model[first + i * stride];
      step.expected.push_back(slot);
      if (op != MPI_NO_OP) slot = step.operand[i] + (op == MPI_SUM ? slot : 0);
    }
    MPI_Datatype spread = MPI_DATATYPE_NULL;
    OK(MPI_Type_vector(length, 1, stride, MPI_LONG, &spread));
    OK(MPI_Type_commit(&spread));
    OK(MPI_Get_accumulate(step.operand.data(), length, MPI_LONG, step.fetched.data(), length, MPI_LONG, right,
                          at(right, first), 1, spread, op, win));
    OK(MPI_Type_free(&spread));
  }
  OK(MPI_Win_flush(right, win));
  OK(get(whole, right, 0));
  OK(MPI_Win_unlock(right, win));
  for (const Step& step : steps) EXPECT_EQ(step.fetched, step.expected);
  EXPECT_EQ(whole, model);
}

TEST_P(Window, DerivedTypesWorkOnBothSidesWithRequests) {
  OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, win));
  // The longer list of places fills several messages by itself.
  for (const int length : {20, 4000}) {
    std::vector<int> places(length);
    for (int i = 0; i < length; ++i) places[i] = 3 * (length - i) + i * i % 3;
    MPI_Datatype scattered = MPI_DATATYPE_NULL, alternate = MPI_DATATYPE_NULL;
    OK(MPI_Type_create_indexed_block(length, 1, places.data(), MPI_LONG, &scattered));
    OK(MPI_Type_vector(length, 1, 2, MPI_LONG, &alternate));
    OK(MPI_Type_commit(&scattered));
    OK(MPI_Type_commit(&alternate));
    const Longs out = counting(2 * length, 1);
    Longs in(2 * length);
    MPI_Request request = MPI_REQUEST_NULL;
    OK(MPI_Rput(out.data(), 1, alternate, right, at(right, 0), 1, scattered, win, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Win_flush(right, win));
    OK(MPI_Raccumulate(out.data(), 1, alternate, right, at(right, 0), 1, scattered, MPI_SUM, win, &request));
    OK(MPI_Request_free(&request));
    OK(MPI_Win_flush_all(win));
    OK(MPI_Rget(in.data(), 1, alternate, right, at(right, 0), 1, scattered, win, &request));
    OK(MPI_Type_free(&alternate));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (int i = 0; i < 2 * length; ++i) ASSERT_EQ(in[i], i % 2 ? 0 : 2 * out[i]);
  }
  unlock_all();
}

// A packed pair has 12 bytes, so the pieces of a long message end inside pairs.
TEST_P(Window, PairsAccumulateWhole) {
  struct Pair {
    double value;
    int index;
  };
  std::vector<Pair> pairs(kSlots / 2);
  for (int i = 0; i < std::ssize(pairs); ++i) pairs[i] = {1.0 + (i + rank) % size, rank};
  OK(MPI_Win_lock_all(0, win));
  OK(MPI_Accumulate(pairs.data(), pairs.size(), MPI_DOUBLE_INT, 0, at(0, 0), pairs.size(), MPI_DOUBLE_INT, MPI_MAXLOC,
                    win));
  unlock_all();
  for (int i = 0; rank == 0 && i < std::ssize(pairs); ++i) {
    const Pair& best = reinterpret_cast<const Pair*>(slots)[i];
    ASSERT_EQ(best.value, size);
    ASSERT_EQ(best.index, size - 1 - i % size);
  }
}

TEST_P(Window, PollingOwnMemorySeesAPutThatNobodyFlushed) {
  const Longs token{1};
  OK(MPI_Win_lock_all(0, win));
  if (rank == 0) {
    OK(put(token, right, 0));
  }
  while (*static_cast<volatile long*>(slots) == 0) OK(MPI_Win_sync(win));
  if (rank != 0) {
    OK(put(token, right, 0));
  }
  unlock_all();
}

TEST_P(Window, AFloodOfSmallOperationsArrives) {
  constexpr int kCount = 60000;
  const Longs one{1};
  OK(MPI_Win_fence(0, win));
  for (int i = 0; i < kCount; ++i) OK(accumulate(one, MPI_SUM, right, i % 2));
  OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
  EXPECT_EQ(own(0, 2), Longs(2, kCount / 2));
}

TEST_P(Window, WrongEpochsAndArgumentsAreRefused) {
  const Longs two(2);
  EXPECT_EQ(put(two, right, 0), MPI_ERR_RMA_SYNC);
  EXPECT_EQ(MPI_Win_unlock(right, win), MPI_ERR_RMA_SYNC);
  EXPECT_EQ(MPI_Win_flush_all(win), MPI_ERR_RMA_SYNC);
  EXPECT_EQ(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
  EXPECT_EQ(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
  EXPECT_EQ(MPI_Win_lock(0, right, 0, win), MPI_ERR_LOCKTYPE);
  EXPECT_EQ(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK);
  EXPECT_EQ(MPI_Win_lock_all(MPI_MODE_NOPUT, win), MPI_ERR_ASSERT);
  OK(MPI_Win_fence(0, win));
  OK(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win));
  EXPECT_EQ(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win), MPI_ERR_RMA_SYNC);
  EXPECT_EQ(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
  EXPECT_EQ(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
  EXPECT_EQ(accumulate(two, MPI_MAXLOC, right, 0), MPI_ERR_OP);
  EXPECT_EQ(MPI_Put(two.data(), 2, MPI_LONG, right, at(right, 0), 1, MPI_LONG, win), MPI_ERR_TRUNCATE);
  EXPECT_EQ(MPI_Accumulate(two.data(), 1, MPI_DOUBLE, right, at(right, 0), 1, MPI_LONG, MPI_SUM, win), MPI_ERR_TYPE);
  if (GetParam() != MPI_WIN_FLAVOR_DYNAMIC) {
    EXPECT_EQ(put(two, right, kSlots - 1), MPI_ERR_RMA_RANGE);
    EXPECT_EQ(put(two, right, -1), MPI_ERR_DISP);
    EXPECT_EQ(MPI_Win_attach(win, slots, 8), MPI_ERR_RMA_FLAVOR);
  }
  EXPECT_EQ(MPI_Compare_and_swap(slots, slots, slots, MPI_DOUBLE, right, at(right, 0), win), MPI_ERR_TYPE);
  OK(MPI_Accumulate(nullptr, 0, MPI_DOUBLE, right, at(right, 0), 0, MPI_LONG, MPI_SUM, win));
  OK(MPI_Put(two.data(), 2, MPI_LONG, MPI_PROC_NULL, 0, 2, MPI_LONG, win));
  OK(MPI_Win_unlock(right, win));
  // The lock ended the fence's epoch.
  EXPECT_EQ(put(two, right, 0), MPI_ERR_RMA_SYNC);
}

TEST(SharedWindow, IsOneRunOfMemoryInRankOrder) {
  MPI_Comm host = MPI_COMM_NULL;
  OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
  const int rank = suite::rank(host), size = suite::size(host);
  char *own = nullptr, *all = nullptr;
  MPI_Win win = MPI_WIN_NULL;
  OK(MPI_Win_allocate_shared(rank, 1, MPI_INFO_NULL, host, &own, &win));
  std::fill_n(own, rank, rank);
  OK(MPI_Win_fence(0, win));
  MPI_Aint bytes = 0;
  int unit = 0;
  OK(MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &all));
  EXPECT_EQ(bytes, size > 1 ? 1 : 0);
  for (int owner = 0; owner < size; ++owner)
    for (int i = 0; i < owner; ++i) EXPECT_EQ(*all++, owner);
  OK(MPI_Win_free(&win));
}

class ThreadedWindow : public Window {};
INSTANTIATE_TEST_SUITE_P(Flavors, ThreadedWindow, testing::Values(MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE));

TEST_P(ThreadedWindow, ThreadsShareAnEpoch) {
  constexpr int kThreads = 3, kRounds = 50;
  OK(MPI_Win_lock_all(0, win));
  {
    std::jthread threads[kThreads];
    for (int thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        for (long round = 0, one = 1, before = -1; round < kRounds; ++round) {
          OK(MPI_Fetch_and_op(&one, &before, MPI_LONG, right, at(right, thread), MPI_SUM, win));
          OK(thread == 0 ? MPI_Win_flush_all(win) : MPI_Win_flush(right, win));
          EXPECT_EQ(before, round);
        }
      });
    }
  }
  unlock_all();
  EXPECT_EQ(own(0, kThreads), Longs(kThreads, kRounds));
}

}  // namespace
