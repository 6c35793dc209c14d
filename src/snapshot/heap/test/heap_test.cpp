#include "snapshot/heap/heap.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <atomic>
#include <cstring>
#include <random>
#include <thread>

namespace belay::snapshot::heap {
namespace {

// Each block is filled with its own byte, which an overlap would change.
void churn(unsigned seed) {
  struct Block {
    char* data = nullptr;
    std::size_t bytes = 0;
  } blocks[100];
  std::minstd_rand random(seed);
  for (int step = 0; step < 4000; ++step) {
    const std::size_t slot = random() % std::size(blocks);
    auto& [data, bytes] = blocks[slot];
    ASSERT_EQ(
        std::string_view(data, bytes).substr(bytes - std::min<std::size_t>(bytes, 64)).find_first_not_of(char(slot)),
        std::string_view::npos);
    ASSERT_TRUE(bytes == 0 || data[0] == char(slot));
    release(data);
    const std::size_t alignment = std::size_t{1} << random() % 13;
    bytes = random() % (std::size_t{2} << random() % 19);
    data = static_cast<char*>(allocate(bytes, alignment));
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(data) % std::max<std::size_t>(alignment, 16), 0);
    std::memset(data, static_cast<int>(slot), bytes);
    if (step % 1000 == 0) trim();
  }
  for (const Block& block : blocks) release(block.data);
}

bool is_mapped(void* address) {
  return msync(static_cast<char*>(address) - reinterpret_cast<std::uintptr_t>(address) % 4096, 1, MS_ASYNC) == 0;
}

TEST(Heap, BlocksOfManyThreadsDoNotOverlap) {
  const std::jthread others[] = {std::jthread(churn, 1), std::jthread(churn, 2)};
  churn(3);
}

TEST(Heap, GivesLargeBlocksBack) {
  void* huge = allocate(100 << 20);
  void* large = allocate(1 << 20);
  release(huge);
  release(large);
  EXPECT_FALSE(is_mapped(huge));
  EXPECT_TRUE(is_mapped(large));
  trim();
  EXPECT_FALSE(is_mapped(large));
  EXPECT_EQ(allocate(~std::size_t{0}), nullptr);
}

TEST(Heap, ScratchLeavesItUntouched) {
  void* next = allocate(40);
  release(next);
  void* apart = nullptr;
  {
    Scratch scratch;
    divert(&scratch);
    release(apart = allocate(40));
    divert(nullptr);
  }
  EXPECT_FALSE(is_mapped(apart));
  EXPECT_EQ(allocate(40), next);
}

TEST(Heap, WorksInTheChildOfAFork) {
  std::atomic<bool> done = false;
  const std::jthread busy([&] {
    while (!done) release(allocate(40));
  });
  for (int child = 0; child < 20; ++child) {
    if (fork() == 0) _exit(allocate(40) ? 0 : 1);
    int status = 1;
    wait(&status);
    EXPECT_EQ(status, 0);
  }
  done = true;
}

}  // namespace
}  // namespace belay::snapshot::heap
