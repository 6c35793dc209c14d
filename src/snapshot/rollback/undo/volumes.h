// Which host rolls a file back. One on the job folder's file system or on a network's is the leader's business, and one
// on a disk is that of the hosts that have the disk. Usually that is one host. But containers on one machine may share
// a disk, and a host may export one to the others. So a writer leaves a mark for each file system that it writes on:
//
//   undo/disks/DISK.RANK       a link to where the disk is mounted; DISK differs between machines and between boots
//   undo/disks/network.HASH    a link to where a network's file system is mounted
//
// Like files.h, this uses no malloc.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "snapshot/rollback/undo/log.h"

namespace belay::snapshot::rollback {

// Tells files apart in the same way on every host.
class Volumes {
 public:
  // With a rank, it leaves that writer's marks.
  explicit Volumes(const std::string& job_folder, std::optional<int> rank = {});

  FileKey key_of(int fd);
  // Sets the note's `key`, `local` and `disk`.
  void locate(int fd, Note& note);

 private:
  struct Volume {
    std::uint64_t number = 0;
    std::uint64_t disk = 0;  // none if it is not local
  };
  Volume examine(int fd, dev_t device) const;

  std::string marks_;
  std::optional<int> rank_;
  dev_t job_device_ = 0;
  std::map<std::pair<dev_t, std::uint64_t>, Volume> by_mount_;
};

// What the marks mean to this host.
class Disks {
 public:
  explicit Disks(const std::string& job_folder);

  // Of a local note.
  bool is_here(const Note& note) const { return here_.contains(note.disk); }
  bool is_exported(const Note& note) const;
  // Whether that rank has written on a disk of this host's.
  bool is_beside(int rank) const { return ranks_beside_.contains(rank); }

  // Each of the hosts that share a disk rolls all of it back. They do so in turn, so all but one find nothing to do.
  std::vector<Fd> take_turn() const;

 private:
  std::string marks_;
  std::map<std::uint64_t, std::string> mount_points_;
  std::vector<std::string> network_mount_points_;
  std::set<std::uint64_t> here_;
  std::set<int> ranks_beside_;
};

}  // namespace belay::snapshot::rollback
