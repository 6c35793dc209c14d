#include "step.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <numeric>

namespace soak {

int Random::length(int most) {
  if (one_in(24)) return 0;
  const int power = 1 << (one_in(3) ? 12 + below(10) : below(15));
  const int near = one_in(3) ? below(3) - 1 : below(145) - 72;
  const int length = std::max(one_in(2) ? power + near : power + below(power), 0);
  return length <= most ? length : length % (most + 1);
}

std::vector<int> Random::permutation(int count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int last = count - 1; last > 0; --last) std::swap(order[last], order[below(last + 1)]);
  return order;
}

Bytes pattern(Word key, std::size_t length) {
  Bytes bytes(length + sizeof(Word));
  Word word = mix(key, 0);
  const Word stride = mix(key, 1) | 1;
  for (std::size_t at = 0; at < length; at += sizeof word, word += stride) std::memcpy(&bytes[at], &word, sizeof word);
  bytes.resize(length);
  return bytes;
}

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

Step::Step(Word seed, int number, const char* name, const Communicator& communicator, bool paced)
    : number(number),
      name(name),
      comm(communicator.handle),
      members(communicator.members),
      size(static_cast<int>(members.size())),
      rank(static_cast<int>(std::find(members.begin(), members.end(), world_rank()) - members.begin())),
      seed_(std::accumulate(members.begin(), members.end(), mix(seed, number), mix)),
      paced_(paced),
      shared(mix(seed_, -1)),
      own(mix(seed_, -2 - rank)) {}

void Step::expect(bool condition, const char* what) const {
  if (condition) return;
  std::fprintf(stderr, "WRONG: rank %d, step %d (%s): %s\n", world_rank(), number, name, what);
  MPI_Abort(MPI_COMM_WORLD, 99);
}

void Step::expect_bytes(std::span<const unsigned char> got, std::span<const unsigned char> wanted, const char* what) {
  expect(got.size() == wanted.size(), what);
  if (!std::equal(got.begin(), got.end(), wanted.begin())) {
    const auto at = std::mismatch(got.begin(), got.end(), wanted.begin()).first - got.begin();
    std::fprintf(stderr, "byte %td of %zu is %d, not %d\n", at, got.size(), got[at], wanted[at]);
    expect(false, what);
  }
  // A sum, since the order of arrival may be open.
  digest += mix(got.size(), got.empty() ? 0 : got[got.size() / 2]);
}

void Step::dawdle() {
  const int microseconds = own.one_in(size + 1) ? own.below(4000) : 0;
  if (paced_ && microseconds > 0) usleep(microseconds);
}

void Step::back_off() { usleep(std::min(100 * ++polls_, 20'000)); }

void Step::complete(MPI_Request& request) {
  Requests one{request};
  complete(one);
  request = one[0];
}

void Step::complete(Requests& requests) {
  dawdle();
  const int count = static_cast<int>(requests.size());
  std::vector<int> indices(count + 1);
  const int way = own.below(8);
  for (int left = count; left > 0;) {
    int done = 0;
    int flag = 0;
    switch (way) {
      case 0: MPI_Wait(&requests[left - 1], MPI_STATUS_IGNORE), done = 1; break;
      case 1: MPI_Waitany(count, requests.data(), indices.data(), MPI_STATUS_IGNORE), done = 1; break;
      case 2: MPI_Waitsome(count, requests.data(), &done, indices.data(), MPI_STATUSES_IGNORE); break;
      case 3: MPI_Test(&requests[left - 1], &done, MPI_STATUS_IGNORE); break;
      case 4: MPI_Testany(count, requests.data(), indices.data(), &done, MPI_STATUS_IGNORE); break;
      case 5: MPI_Testsome(count, requests.data(), &done, indices.data(), MPI_STATUSES_IGNORE); break;
      case 6: MPI_Testall(count, requests.data(), &flag, MPI_STATUSES_IGNORE), done = flag * count; break;
      default: MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE), done = count;
    }
    expect(done == 0 || (done > 0 && done <= left && indices[0] != MPI_UNDEFINED),
           "a request was completed twice or never");
    left -= done;
    if (done == 0) back_off();
  }
}

}  // namespace soak
