// Runs an algorithm for all ranks in one process, under the harshest rules that the channel may apply: no send finishes
// before its receive is posted, and ranks take turns at random. It fails the test on a deadlock, a message of the wrong
// length, a buffer that is touched while in flight, or an operation that is never awaited.
#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "mpi/coll/algorithm/algorithms.h"

namespace belay::mpi::algorithm::test {

using Word = std::uint64_t;
using Words = std::vector<Word>;
using Combine = Word (*)(Word left, Word right);

// Elements are words, one after another or with a gap of a word behind each.
Element word_element(bool gaps);

inline constexpr int kMostProcesses = 512;

struct Traffic {
  int depth = 0;                    // the longest chain of messages of which each waits for the one before
  std::size_t most_bytes_sent = 0;  // by one rank
  int messages_between_hosts = 0;
  // For each process, those from which a chain of messages reached it.
  std::vector<std::bitset<kMostProcesses>> heard_from;
};

struct Job {
  std::vector<int> hosts;  // of each process
  // The first `first_group` processes and the rest are the groups of an intercommunicator; 0 for none.
  int first_group = 0;
  Combine combine = nullptr;
  bool gaps = false;  // of the elements that are combined

  Traffic run(std::mt19937_64& random, const std::function<void(int process, Schedule&)>& describe) const;
};

}  // namespace belay::mpi::algorithm::test
