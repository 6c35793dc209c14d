// One rank's descriptor of an MPI file, and the locks that keep ranks from undoing each other's writes.
//
// Data sieving reads a span, changes parts of it and writes it all back, which would lose what another process wrote
// into the gaps meanwhile. So every write obeys one of two rules:
//
//   - It locks its span. Handles whose views have gaps do this.
//   - Its handle holds a standing shared lock on a byte far past any data, which forbids everyone to sieve. Such a
//     handle makes no further locking call.
//
// A span is locked only while the gate is held, and waiting for one is a poll, so a checkpoint never finds a span
// locked and never waits for another rank. Where locks may not reach other hosts, nobody sieves for writing.
//
// Atomic mode cannot do without locks, so it tries them: one rank holds a *beacon*, a standing lock on another byte
// past the data, and a rank that cannot see it knows that its locks and that rank's do not meet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.h"
#include "mpi/datatype/pattern.h"

namespace belay::mpi {

// No access may reach this offset.
inline constexpr std::int64_t kFileLimit = std::int64_t{1} << 62;

// Throws the MPI error class that suits errno. `action` completes "cannot ...".
[[noreturn]] void file_error(const char* action, const std::string& path);

class Storage {
 public:
  enum class Need : std::uint8_t { write, sieve, atomic_read, atomic_write };

  // Keeps other ranks out of a span as far as `need` requires. Inside another one it does nothing.
  class Guard {
   public:
    Guard(Storage& storage, Run span, Need need);
    Guard(const Guard&) = delete;
    ~Guard();

    // Whether the whole span may be read and written back.
    bool allows_sieving() const;

   private:
    Storage& storage_;
    Run span_;
    bool holds_ = false;
  };

  // `flags` and `permissions` are open()'s.
  void open(const std::string& path, int flags, unsigned permissions);
  void close();

  // Returns how much of the span lay before the end of the file.
  std::size_t read(Run span, std::byte* into);
  // Fills the rest with zeros.
  void read_padded(Run span, std::byte* into);
  // Inside a Guard.
  void write(Run span, const std::byte* from);

  std::int64_t size() const;
  void resize(std::int64_t size);
  void preallocate(std::int64_t size);
  void sync();

  // `id` tells this opening of the file from others. The beacon stays until the file is closed.
  void raise_beacon(std::uint64_t id);
  bool sees_beacon(std::uint64_t id) const;

  // Chooses between the two rules.
  void expect_sieving(bool expected);
  // On this host. Another may have mounted the file system otherwise, and then nobody may sieve over its writes.
  bool has_global_locks();
  void doubt_others_locks(bool doubted) { doubts_others_locks_ = doubted; }
  // Lets a checkpoint or another thread in, unless a span is locked.
  void pause() const;

 private:
  enum class Attempt : std::uint8_t { granted, busy, unsupported };

  [[noreturn]] void refuse_atomic_mode() const;
  bool is_free(Run span, int type) const;
  Attempt try_lock(Run span, int type);
  bool lock(Run span, int type);
  void forbid_sieving();
  void allow_sieving();

  Fd fd_;
  std::string path_;
  std::optional<Run> beacon_;
  std::optional<std::uint64_t> reach_found_at_;  // the count of restarts, each of which may bring other mounts
  bool locks_are_global_ = false;
  bool doubts_others_locks_ = false;
  bool readable_ = false;
  bool has_locks_ = true;
  bool expects_sieving_ = false;
  bool forbids_sieving_ = false;
  bool span_locked_ = false;
};

}  // namespace belay::mpi
