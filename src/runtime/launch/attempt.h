// One run of ssh, srun, Hydra or a daemon on this host. What it prints is kept for a diagnosis until its daemons have
// reported, and passed on to standard error afterwards.
#pragma once

#include <optional>
#include <string>

#include "runtime/io/loop.h"
#include "runtime/launch/system/process.h"

namespace belay::launch {

class Attempt {
 public:
  // With no `ticket`, the command keeps its own input and our standard error.
  Attempt(runtime::io::Loop& loop, Command command, const std::optional<std::string>& ticket);

  // Called when it prints something, until it succeeds.
  void on_output(runtime::io::Action action) { on_output_ = std::move(action); }

  void succeed();
  bool succeeded() const { return succeeded_; }

  // All that it has printed so far, or the end of that.
  const std::string& output();

  Process& process() { return *process_; }

 private:
  void read_output();

  std::optional<Process> process_;
  Fd output_;
  std::optional<runtime::io::Watch> readable_;
  runtime::io::Action on_output_;
  std::string printed_;
  bool succeeded_ = false;
};

}  // namespace belay::launch
