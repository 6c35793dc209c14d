// Requests of the library that are under way, packed as MPI_Testsome wants them, each with a note of what it is for.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "transport/backend/mpi_library.h"

namespace belay::transport {

template <class Purpose>
class Requests {
 public:
  explicit Requests(MpiLibrary& library) : library_(library) {}

  std::size_t size() const { return purposes_.size(); }

  void add(MpiLibrary::Handle request, Purpose purpose) {
    const std::size_t index = size();
    purposes_.push_back(purpose);
    if (index == words_.size()) {
      words_.push_back(0);
      ended_indices_.push_back(0);
    }
    std::memcpy(handle(index), &request, library_.request_bytes());
  }

  // In the guest. take_ended() must follow before any other call.
  void test() {
    if (!purposes_.empty()) ended_ = library_.test_some(words_.data(), static_cast<int>(size()), ended_indices_.data());
  }
  bool any_ended() const { return ended_ > 0; }

  // Removes those that test() found ended, and returns their purposes, which stay valid until the next call of this.
  const std::vector<Purpose>& take_ended() {
    taken_.clear();
    if (ended_ > 1) std::sort(ended_indices_.begin(), ended_indices_.begin() + ended_);
    for (int i = 0; i < ended_; ++i) taken_.push_back(purposes_[ended_indices_[i]]);
    for (; ended_ > 0; --ended_) {
      const std::size_t hole = ended_indices_[ended_ - 1];
      std::memmove(handle(hole), handle(size() - 1), library_.request_bytes());
      purposes_[hole] = purposes_.back();
      purposes_.pop_back();
    }
    return taken_;
  }

 private:
  std::byte* handle(std::size_t index) {
    return reinterpret_cast<std::byte*>(words_.data()) + index * library_.request_bytes();
  }

  MpiLibrary& library_;
  std::vector<MpiLibrary::Handle> words_;  // room for the handles, which may be shorter
  std::vector<Purpose> purposes_;
  std::vector<int> ended_indices_;
  int ended_ = 0;
  std::vector<Purpose> taken_;
};

}  // namespace belay::transport
