// Copies of the messages that this rank has sent to other recovery groups. Entries of all peers are packed in order
// into large blocks, so that logging a message is a copy and a bump of a pointer; a block goes with its last entry.
#pragma once

#include <cstddef>
#include <cstdint>

#include "channel/operation.h"

namespace belay::channel {

// Covers all that a receiver can see of a message. The digests of a stream are summed, so their order does not matter.
std::uint64_t digest_of(Number number, const Envelope& envelope, const std::byte* payload, std::size_t bytes);

class SenderLog {
 public:
  struct Block;
  // The payload follows.
  struct Entry {
    Block* block;
    Envelope envelope;
    std::size_t bytes;
    std::uint64_t digest;
    Send* waiting;  // a synchronous send that is done when the peer has matched this
    Number number;
    bool synchronous;

    std::byte* payload() { return reinterpret_cast<std::byte*>(this + 1); }
  };

  SenderLog() = default;
  SenderLog(const SenderLog&) = delete;
  ~SenderLog();

  Entry& append(Number number, const Envelope& envelope, const Buffer& payload, bool synchronous);
  void erase(Entry& entry);

  // The memory that it holds.
  std::size_t bytes() const { return bytes_; }

 private:
  void add_block(std::size_t room);
  void release(Block* block);

  Block* current_ = nullptr;
  std::byte* free_ = nullptr;
  std::size_t room_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace belay::channel
