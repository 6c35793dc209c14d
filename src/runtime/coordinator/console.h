// The launcher's standard output and error. A reader that is slow, such as a pager, must not block the loop, and the
// descriptors are shared with other processes, so they cannot be made non-blocking: a pipe or a terminal is given no
// more than it has said it will take.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "runtime/io/loop.h"
#include "runtime/protocol/messages.h"

namespace belay::runtime {

// The words for an errno of the console.
std::string lost_output(int error);

class Console {
 public:
  struct Events {
    io::Action drained;
    std::function<void(int error)> broken;  // once, with an errno
  };

  using Position = std::uint64_t;
  using Backlog = std::vector<std::pair<Stream, std::string>>;

  Console(io::Loop& loop, Events events);
  // Writes what is left, however long that takes.
  ~Console();

  void print(Stream stream, std::string_view bytes);
  bool backlogged() const { return !queue_.empty(); }
  // Waits for the reader, however long that takes.
  void flush() { write_queue(-1); }
  // Makes what has been written to files durable. Returns an errno, or 0. Any thread may call it.
  static int sync();
  // Notes that output has been lost, unless `error` is 0.
  void note_error(int error);
  // The errno of the first loss, or 0.
  int error() const { return error_; }

  Position position() const { return written_ + queue_.size(); }
  // What was printed before `position` and still waits for the reader.
  Backlog backlog(Position position) const;
  // Calls `action` once all that has been printed is written, which may be at once or from the destructor; or never,
  // if some is lost.
  void when_written(io::Action action);

  // A line on a terminal's standard error that the next one, or any other output, replaces.
  void show_progress(const std::string& text);

 private:
  struct Piece {
    Stream stream;
    std::string bytes;
    std::size_t written = 0;
    io::Action then;
  };

  void write_queue(int patience_ms);

  Events events_;
  std::array<std::optional<io::Watch>, 2> watches_;  // none for a file
  std::deque<Piece> queue_;
  Position written_ = 0;  // pieces that have left the queue
  io::Timer report_;
  int error_ = 0;
  bool progress_shown_ = false;
  bool line_open_ = false;
};

}  // namespace belay::runtime
