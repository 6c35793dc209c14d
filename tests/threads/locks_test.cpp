// Each lock guards plain data here, so a missing order between its holders is a race that ThreadSanitizer reports.
#include <gtest/gtest.h>
#include <uv.h>

#include <atomic>
#include <thread>
#include <vector>

#include "base/quiet_lock.h"
#include "mpi/core/gate.h"
#include "runtime/io/loop.h"

namespace belay {
namespace {

constexpr int kTurns = 2000;

// The yield lets another thread try the lock, even on one core.
struct Guarded {
  int visits = 0;

  void visit() {
    const int before = visits;
    if (before % 64 == 0) std::this_thread::yield();
    visits = before + 1;
  }
};

class GateTest : public testing::Test {
 protected:
  GateTest() {
    gate_.enter("MPI_Init");
    gate_.favour();
    gate_.leave();
  }

  void call() {
    gate_.enter("MPI_Send");
    state_.visit();
    gate_.leave();
  }

  // Goes on calling for as long as an agent takes its checkpoints. Returns the calls.
  int call_beside_an_agent() {
    std::atomic<bool> done = false;
    const std::jthread agent([&] {
      for (int checkpoint = 0; checkpoint < kCheckpoints; ++checkpoint, std::this_thread::yield()) {
        gate_.close();
        state_.visit();
        gate_.open();
      }
      done = true;
    });
    int calls = 0;
    for (; !done; ++calls) call();
    return calls;
  }

  static constexpr int kCheckpoints = 200;
  mpi::Gate gate_;
  Guarded state_;
};

TEST_F(GateTest, KeepsTheFavouredThreadAndTheAgentApart) {
  const int calls = call_beside_an_agent();
  EXPECT_EQ(state_.visits, calls + kCheckpoints);
  EXPECT_FALSE(gate_.shared());
}

TEST_F(GateTest, TakesInMoreThreadsWhileTheFavouredOneCalls) {
  const auto call_often = [this] {
    for (int turn = 0; turn < kTurns; ++turn) call();
  };
  int calls = 2 * kTurns;
  {
    const std::jthread others[] = {std::jthread(call_often), std::jthread(call_often)};
    calls += call_beside_an_agent();
  }
  EXPECT_EQ(state_.visits, calls + kCheckpoints);
  EXPECT_TRUE(gate_.shared());
}

TEST(QuietLock, KeepsThreadsApart) {
  QuietLock lock;
  Guarded state;
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int turn = 0; turn < kTurns; ++turn) {
        const QuietLock::Held held(lock);
        state.visit();
      }
    });
  }
  threads.clear();
  EXPECT_EQ(state.visits, 3 * kTurns);
}

TEST(Worker, HandsEachTaskAndItsResultOverInOrder) {
  runtime::io::Loop loop;
  runtime::io::Worker worker(loop);
  std::vector<int> results(kTurns);
  int worked = 0;
  int heard = 0;
  for (int task = 0; task < kTurns; ++task) {
    worker.submit([&, task] { results[task] = ++worked; },
                  [&, task](const std::string& error) { heard += error.empty() && results[task] == heard + 1; });
    uv_run(loop.get(), UV_RUN_NOWAIT);
  }
  bool finished = false;
  worker.submit([] {}, [&](const std::string&) { finished = true; });
  while (!finished) uv_run(loop.get(), UV_RUN_ONCE);
  EXPECT_EQ(heard, kTurns);
}

}  // namespace
}  // namespace belay
