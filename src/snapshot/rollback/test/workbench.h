// A pretended job for the tests: processes that stand for ranks and do as they are told, a folder of files for them to
// change, and a job's folder. The tests themselves play the runtime.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/fd.h"
#include "snapshot/rollback/restore.h"

namespace belay::snapshot::rollback {

// By path: the type, the mode and the attributes; and a file's first name, its time and its content.
using Tree = std::map<std::string, std::string>;
Tree read_tree(const std::string& folder);

void put_file(const std::string& path, const std::string& content);

class Workbench : public testing::Test {
 protected:
  // Runs in a rank, in the working directory.
  using Action = void (*)(unsigned number);

  Workbench();
  ~Workbench() override;

  void put_job_folder_on_another_file_system();
  void start_ranks(int count);
  void tell(int rank, Action action, unsigned number = 0);
  // False if the rank died instead.
  bool try_to_tell(int rank, Action action, unsigned number = 0);
  // Returns the files as they are at that checkpoint.
  Tree checkpoint(unsigned id);
  void kill_ranks();

  Request request(unsigned id) const;
  // Kills the ranks, rolls back, and starts new ranks. Returns the report.
  std::string restart(const Request& request);
  // The text of the Failure that stops a restart.
  std::string refusal(const Request& request);

  // The next process to get to the fault point does `what`.
  void arm(const std::string& point, const std::string& what);
  // Returns whether one has.
  bool disarm(const std::string& point);

  std::string root;
  std::string work;
  std::string folder;
  std::vector<std::string> exclude;

 private:
  struct Rank {
    int pid;
    Fd link;
  };
  std::vector<Rank> ranks_;
  std::string other_root_;
};

}  // namespace belay::snapshot::rollback
