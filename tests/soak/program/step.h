// The soak's program is a sequence of steps, each one operation drawn from the seed and the step's number.
//
// All data is a function of a key that sender and receiver both know, so each rank checks what it gets against a model
// and needs no other run to find a fault. It also folds what it gets into a digest, which it prints. That covers what
// the model leaves open, such as the last bits of a sum. Nothing that timing decides goes into the digest in its order.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <span>
#include <vector>

namespace soak {

using Word = std::uint64_t;
using Bytes = std::vector<unsigned char>;
using Requests = std::vector<MPI_Request>;

constexpr Word mix(Word a, Word b) {
  Word x = (a ^ (a >> 29)) * 0x9e3779b97f4a7c15 + b + 1;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

class Random {
 public:
  explicit Random(Word seed) : seed_(seed) {}

  Word next() { return mix(seed_, drawn_++); }
  int below(std::int64_t limit) { return static_cast<int>(next() % limit); }
  bool one_in(int count) { return below(count) == 0; }
  // At most `most`, and mostly short. Half are within a header's length of a power of two, where protocols change.
  int length(int most);
  std::vector<int> permutation(int count);

 private:
  Word seed_;
  Word drawn_ = 0;
};

Bytes pattern(Word key, std::size_t length);

struct Communicator {
  MPI_Comm handle = MPI_COMM_NULL;
  std::vector<int> members;  // as ranks of the world, according to the model
};

class Step {
 public:
  Step(Word seed, int number, const char* name, const Communicator& communicator, bool paced);

  // The same on all ranks of `comm`.
  Word key(Word a, Word b = 0, Word c = 0) const { return mix(mix(mix(seed_, a), b), c); }
  int tag() const { return number % 30000; }
  int neighbour(int distance) const { return ((rank + distance) % size + size) % size; }

  // Ends the job unless the condition holds.
  void expect(bool condition, const char* what) const;
  // Checks the bytes and adds them to the digest.
  void expect_bytes(std::span<const unsigned char> got, std::span<const unsigned char> wanted, const char* what);
  void fold(Word value) { digest = mix(digest, value); }

  // Sometimes sleeps, so that faults find operations half done.
  void dawdle();
  // By one of the waits or tests.
  void complete(Requests& requests);
  void complete(MPI_Request& request);
  // Sleeps, for longer each time, between the turns of a loop that polls.
  void back_off();

  const int number;
  const char* const name;
  const MPI_Comm comm;
  const std::vector<int> members;
  const int size;
  const int rank;
  Word digest = 0;

 private:
  const Word seed_;
  const bool paced_;
  int polls_ = 0;

 public:
  Random shared;  // all ranks of `comm` must draw from it alike
  Random own;
};

int world_rank();

}  // namespace soak
