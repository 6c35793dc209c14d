// This process as a rank of a job, and what the MPI core asks of whatever runs it. rank/ defines the functions.
// All but abort_job() are called with the gate held.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace belay::mpi {

struct Process {
  int rank = -1;  // until the job is joined
  int size = 0;
  int program = 0;  // MPI_APPNUM
  bool initialised = false;

  // For each rank, the number of its host when the job first started, and whether any host then had more ranks than
  // cores. The same in all ranks and never changed, so algorithms may be chosen by them.
  std::span<const int> first_hosts;
  bool first_crowded = false;
  // The same for now; a restart changes them at any instant.
  std::span<const int> hosts;
  bool crowded = false;
};

inline constinit Process process;

// Connects to the job and fills in `process`; returns when all ranks have. Without a launcher the job is this process
// alone. Later calls do nothing. Throws a Failure.
void join_job();
// For the end of MPI_Finalize or of the last session, whichever is last; or else it runs at exit. Makes progress until
// all ranks have called it. Messages can still be sent afterwards, should a new session begin.
void leave_job();
// Ends the whole job. `reason` is one line that names the rank. Safe without the gate.
[[noreturn]] void abort_job(int status, std::string_view reason);

// Sets process.initialised, which admits the calls that need it.
void set_initialised(bool initialised);

// Seconds on a clock that goes on from a checkpoint.
double wall_time();
// The same in nanoseconds, for the library's own use: a replay does not repeat it.
std::int64_t steady_nanoseconds();
// The backend's name and version, or an empty string.
std::string backend_name();

// Says that this rank now depends on `peers` (ranks of the job) in a way that is not a numbered message, or on timing
// that is not recorded. If they are in another recovery group, a failure rolls the whole job back, giving `reason`:
// "it uses a window", say. Cheap to repeat.
void note_unrepeatable(std::span<const int> peers, const char* reason);
// The same, since several threads call MPI.
void note_threads();

// Memory that ranks of one host share. It keeps its address and contents across a restart, which then needs those
// ranks on one host. Its address differs between ranks.
class SharedRegion {
 public:
  // All `members` (ranks of the job) call this with the same key, unique in the job, and size; it does not wait for
  // them. The memory starts zeroed. Each saves the part that it names, and together these must cover all that
  // matters. Returns null if the members are not on one host now.
  static std::unique_ptr<SharedRegion> map(const std::string& key, std::size_t bytes, std::span<const int> members,
                                           std::size_t own_offset, std::size_t own_bytes);
  // Only after a barrier behind which no member touches the memory.
  virtual ~SharedRegion() = default;

  std::byte* data() const { return data_; }

 protected:
  std::byte* data_ = nullptr;
};

// What the channel has done, for MPI_T.
struct Counters {
  std::uint64_t messages_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t messages_received = 0;
  std::uint64_t posted_receives = 0;      // now
  std::uint64_t unexpected_messages = 0;  // now
  std::uint64_t logged_bytes = 0;         // now
  std::uint64_t checkpoints = 0;
  std::uint64_t restarts = 0;
};
Counters counters();

}  // namespace belay::mpi
