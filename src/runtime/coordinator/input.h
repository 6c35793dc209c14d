// The launcher's standard input, on its way to one rank. The launcher reads ahead of the rank, so a checkpoint stores
// what lies between the two; and it keeps what the rank has read since a checkpoint, to give it again after a rollback.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "base/fd.h"
#include "runtime/io/loop.h"
#include "runtime/protocol/messages.h"
#include "store/manifest.h"

namespace belay::runtime {

class InputFeed {
 public:
  // It reads nothing before start().
  InputFeed(io::Loop& loop, std::function<void(Input)> send);

  // Continues the input of an earlier launcher. If `repeated`, this one's input is the same again from its beginning.
  void continue_from(const store::InputMark& mark, bool repeated);

  // After continue_from(): why the job would miss the rest of its input; empty if it would not.
  std::string shortfall(const store::InputMark& mark) const;

  // Returns false if what followed the mark is no longer known.
  bool rewind(const store::InputMark& mark);
  void start();
  void stop();
  void taken(std::uint64_t offset);
  // Sends again what may have been lost in the tree.
  void repeat();

  store::InputMark mark(std::uint64_t offset) const;
  // Input from this offset on may be wanted again; without one, only what the rank has not read may.
  void retain_from(std::optional<std::uint64_t> offset) { retained_ = offset; }
  void retain_also(std::uint64_t offset) { retained_ = std::min(retained_.value_or(offset), offset); }

 private:
  static constexpr std::uint64_t kEmptyDigest = 0xcbf29ce484222325;

  std::uint64_t end() const { return first_ + buffer_.size(); }
  void pump();
  void read_source();
  // Returns what is new. Throws a Failure if the rest is not what an earlier launcher had read.
  std::string_view skip_repeated(std::string_view bytes);

  io::Loop& loop_;
  std::function<void(Input)> send_;
  Fd reopened_;
  int source_;
  std::string file_;  // the source's path, if it is a file
  std::optional<io::Watch> watch_;
  io::Timer background_;
  std::string buffer_;
  std::uint64_t first_ = 0;  // the offset of the buffer
  std::uint64_t sent_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t to_skip_ = 0;
  std::uint64_t skipped_digest_ = kEmptyDigest;
  std::optional<std::uint64_t> digest_ = kEmptyDigest;  // as in the marks
  std::optional<std::uint64_t> retained_;
  bool ended_ = false;
  bool end_sent_ = false;
  bool flowing_ = false;
};

}  // namespace belay::runtime
