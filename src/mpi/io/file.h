// An open MPI file. All of it but the descriptor is plain memory, and the descriptor has no offset that matters, so a
// restart only has to open the file again. Nothing is cached: when a call returns, its data is in the file system.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mpi/comm/comm.h"
#include "mpi/core/object.h"
#include "mpi/error/handler.h"
#include "mpi/io/settings.h"
#include "mpi/io/shared_pointer.h"
#include "mpi/io/storage.h"
#include "mpi/io/view.h"

namespace belay::mpi {

enum class Direction : bool { read, write };

class File final : public Handled<File, MPI_File, Kind::file>, public HasErrorHandler {
 public:
  File(Comm& parent, std::string path, int mode);

  // Throws unless the file was opened for that.
  void check_allows(Direction direction) const;
  // Throws if it was opened with MPI_MODE_SEQUENTIAL.
  void check_seekable() const;
  // Before anything that changes the file, which replay cannot repeat for one rank alone.
  void note_change() const;

  // Collective.
  void set_atomic(bool wanted);
  // In atomic mode: throws unless this rank's locks keep the other ranks out. A restart may change that.
  void check_locks_meet();

  // Whether runs of that length are better moved by aggregators than by their own rank.
  bool is_short_run(std::size_t bytes) const;
  // Collective, after the view or the settings have changed.
  void agree_on_methods();

  const AccessSettings& settings_for(Direction direction) const {
    return direction == Direction::read ? settings.reading : settings.writing;
  }

  const Ref<Comm> comm;  // the file's own
  const std::string path;
  const int mode;
  Storage storage;
  FileSettings settings;
  View view;
  // The same in all ranks.
  bool on_one_host = true;  // when the job first started
  bool may_aggregate = false;
  bool atomic = false;
  bool is_in_run_of_writes = false;  // the last collective access was a write that did not aggregate

  bool delete_on_close = mode & MPI_MODE_DELETE_ON_CLOSE;
  std::size_t pointer = 0;  // the individual one, as a position in the view
  std::unique_ptr<SharedPointer> shared_pointer;

  // A split collective access that has begun. Its work is done at once.
  struct Split {
    Direction direction;
    std::size_t bytes;
  };
  std::optional<Split> split;

 private:
  std::vector<int> job_ranks_;
  std::optional<std::uint64_t> locks_met_at_;  // the count of restarts
};

}  // namespace belay::mpi
