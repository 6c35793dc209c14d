// The few functions of a real MPI library that the backend uses, over the three ABIs that libraries have: MPICH's,
// Open MPI's and the standard one. No header of theirs is needed.
//
// Handles are ints in MPICH's ABI and pointers in the others. They are passed as words, which serves both on the CPUs
// that Belay supports.
//
// But for the accessors, all of this runs in the guest. Any error loses the guest, and so does not return.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "guest/guest.h"

namespace belay::transport {

class MpiLibrary {
 public:
  using Handle = std::uintptr_t;

  struct Arrival {
    int source = 0;
    int tag = 0;
    int bytes = 0;
  };

  void load_and_initialise(const guest::Linker& linker, const char* path);

  int rank() const { return rank_; }
  int size() const { return size_; }
  const char* version() const { return version_; }
  // The length of a request in an array of them.
  std::size_t request_bytes() const { return abi_ == Abi::kMpich ? sizeof(int) : sizeof(Handle); }

  Handle send(const std::byte* from, int bytes, int peer, int tag) {
    return post(isend_, from, bytes, peer, tag, world_);
  }
  Handle receive_any(std::byte* into, int bytes) { return post(irecv_, into, bytes, any_source_, any_tag_, world_); }
  // These match only each other, and the send is synchronous.
  Handle send_payload(const std::byte* from, int bytes, int peer, int tag) {
    return post(issend_, from, bytes, peer, tag, payload_world_);
  }
  Handle receive_payload(std::byte* into, int bytes, int peer, int tag) {
    return post(irecv_, into, bytes, peer, tag, payload_world_);
  }

  // Whether the request has ended, which also frees it.
  bool test(Handle request) {
    // For a send that has ended at once libraries hand out a built-in handle. MPICH would poll the network to test it.
    constexpr Handle kBuiltIn = 1;
    const bool built_in = abi_ == Abi::kMpich ? request >> 30 == kBuiltIn : request == ended_send_;
    return built_in || test_with(request, no_status_);
  }
  bool test_receive(Handle request, Arrival& arrival) {
    alignas(std::size_t) int status[8];
    if (!test_with(request, status)) return false;
    switch (abi_) {
      case Abi::kMpich: arrival = {.source = status[2], .tag = status[3], .bytes = status[0]}; break;
      case Abi::kOpenMpi: arrival = {.source = status[0], .tag = status[1], .bytes = status[4]}; break;
      case Abi::kStandard:
        arrival = {.source = status[0], .tag = status[1]};
        check(get_count_(status, byte_, &arrival.bytes));
    }
    return true;
  }
  // Returns how many have ended, and lists their indices.
  int test_some(void* requests, int count, int* indices) {
    int ended = 0;
    check(testsome_(count, requests, &ended, indices, no_status_));
    return ended;
  }

 private:
  enum class Abi { kStandard, kMpich, kOpenMpi };
  using Post = int (*)(const void* buffer, int count, Handle type, int peer, int tag, Handle comm, Handle* request);

  Handle post(Post function, const std::byte* buffer, int bytes, int peer, int tag, Handle comm) {
    Handle request = 0;
    check(function(buffer, bytes, byte_, peer, tag, comm, &request));
    return request;
  }

  bool test_with(Handle request, void* status) {
    int ended = 0;
    check(test_(&request, &ended, status));
    return ended != 0;
  }

  void check(int code) {
    if (code != 0) [[unlikely]]
      give_up_on(code);
  }

  [[noreturn]] void give_up_on(int code);
  [[noreturn]] void give_up(std::string_view first, std::string_view second);
  template <class Function>
  void find(Function& function, const char* name);
  Handle choose_abi();

  const guest::Linker* linker_ = nullptr;
  void* library_ = nullptr;
  Post isend_ = nullptr;
  Post issend_ = nullptr;
  Post irecv_ = nullptr;
  int (*test_)(Handle* request, int* ended, void* status) = nullptr;
  int (*testsome_)(int count, void* requests, int* ended, int* indices, void* statuses) = nullptr;
  int (*get_count_)(const void* status, Handle type, int* count) = nullptr;
  int (*error_string_)(int code, char* text, int* length) = nullptr;

  Abi abi_ = Abi::kStandard;
  Handle world_ = 0;
  Handle payload_world_ = 0;
  Handle byte_ = 0;
  Handle ended_send_ = 0;
  void* no_status_ = nullptr;
  int any_source_ = -1;
  int any_tag_ = -1;

  int rank_ = 0;
  int size_ = 0;
  char version_[8192] = {};  // the longest MPI_MAX_LIBRARY_VERSION_STRING
  char complaint_[1024] = {};
};

// Cuts what MPI_Get_library_version() says down to a name and a number, as "Open MPI 4.1.4".
std::string short_version(std::string_view version);

}  // namespace belay::transport
