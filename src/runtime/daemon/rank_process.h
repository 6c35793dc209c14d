// One life of one rank: its process, its standard streams, and its link once it has called MPI_Init.
//
// The process that the daemon starts may be a script, and the one that calls MPI_Init its descendant. The rank has
// ended when both have, or when either has failed; whatever else is left in their process groups is then killed.
#pragma once

#include <map>
#include <optional>

#include "runtime/daemon/spawn.h"
#include "runtime/io/link.h"
#include "runtime/launch/system/process.h"
#include "runtime/protocol/crew.h"

namespace belay::runtime {

// Feeds the job's standard input to a rank, and knows how much of it the rank has read.
class InputPipe {
 public:
  InputPipe(io::Loop& loop, std::uint64_t offset, std::function<void(std::uint64_t)> taken);

  int rank_end() const { return read_.get(); }
  void add(const Input& input);
  std::uint64_t consumed() const;

 private:
  void feed();

  Fd read_;  // kept, since only through it can the unread bytes be counted
  Fd write_;
  std::optional<io::Watch> watch_;
  std::function<void(std::uint64_t)> taken_;
  std::uint64_t written_;
  std::string waiting_;
  bool last_ = false;
};

// Has the kernel kill a process group when this process ends, even if the group and the keeper are stopped.
class Lifeline {
 public:
  explicit Lifeline(pid_t group);

 private:
  launch::Pipe pipe_;
};

class RankProcess {
 public:
  struct Events {
    std::function<void(Stream, std::string)> output;
    std::function<void(std::uint64_t offset)> input_taken;
    std::function<bool()> leaving;  // whether the rank has announced its end
    std::function<void(const Death&)> ended;
  };

  RankProcess(io::Loop& loop, const RankCommand& command, std::uint64_t input_offset, Events events);
  RankProcess(const RankProcess&) = delete;
  ~RankProcess();

  pid_t child() const { return child_; }

  void connect(std::unique_ptr<io::Link> link, pid_t pid);
  void send(const control::ToRank& message, Fd descriptor = {});
  void link_closed();

  void input(const Input& input);
  void throttle(bool throttled);
  // As Hands::drain().
  std::uint64_t drain();

  void signal(int number) const;
  void kill();
  // Call it after every SIGCHLD.
  void reap();

 private:
  struct OutputPipe {
    Fd read;
    std::optional<io::Watch> watch;
  };

  std::size_t read_output(Stream stream);
  void review();
  void await_filters();
  Death death() const;
  void clear_away(int attempts_left);

  Events events_;
  bool restoring_;
  pid_t child_ = 0;
  pid_t rank_ = 0;  // the process that has called MPI_Init
  std::map<pid_t, Lifeline> groups_;
  std::array<OutputPipe, 2> output_;
  std::optional<InputPipe> input_;
  Fd report_;
  std::unique_ptr<io::Link> link_;
  std::optional<int> wait_status_;
  bool vanished_ = false;  // the link closed unannounced
  bool throttled_ = false;
  bool held_up_ = false;        // by the launcher's reader, in the current wait for filters
  std::size_t late_bytes_ = 0;  // of output, since the child ended
  bool killed_ = false;
  bool ending_ = false;
  io::Timer patience_;
};

}  // namespace belay::runtime
