// A checkpoint is a folder of images and a manifest. It exists from the moment that the manifest is renamed into place,
// which is after all else is synced, and until the manifest is removed, which is before anything else is.
//
// The structs are stored, so they only ever gain members at their end.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/fields.h"

namespace belay::store {

// How far a rank had written one of its output streams.
struct OutputMark {
  std::uint64_t lines = 0;
  std::uint64_t column = 0;  // the bytes of the unfinished line
  std::string held;          // those of them that the launcher had not printed
  BELAY_FIELDS(lines, column, held)
};

struct InputMark {
  std::uint64_t offset = 0;             // the bytes that the job had read
  std::string unread;                   // those that the launcher had read beyond them
  bool ended = false;                   // nothing follows those
  std::string file;                     // the path of the input, if it was a file,
  std::uint64_t file_offset = 0;        // and where in it the rest begins
  std::optional<std::uint64_t> digest;  // of all that the launcher had read, unless some came from a file
  BELAY_FIELDS(offset, unread, ended, file, file_offset, digest)
};

struct RankEntry {
  std::uint64_t bytes = 0;  // that its image added to the folder
  std::array<OutputMark, 2> output;
  BELAY_FIELDS(bytes, output)
};

struct Manifest {
  std::uint64_t id = 0;
  std::string run;     // random; the same in all checkpoints that descend from one start of the program
  std::string job;     // an encoded runtime::Job
  std::string folder;  // where the job's folder was
  std::int64_t unix_time = 0;
  double pause_ms = 0;
  std::uint32_t epoch = 0;
  std::vector<RankEntry> ranks;
  std::vector<std::vector<int>> together;  // sets of ranks that need one host
  InputMark input;
  std::vector<int> groups;  // the recovery group of each rank; empty unless messages are logged
  BELAY_FIELDS(id, run, job, folder, unix_time, pause_ms, epoch, ranks, together, input, groups)

  std::uint64_t bytes() const;
};

// A committed checkpoint, as found in a job's folder.
struct Checkpoint {
  std::uint64_t id = 0;
  std::optional<Manifest> manifest;
  std::string damage;  // why there is none
};

// Oldest first. Throws TooNew.
std::vector<Checkpoint> list_checkpoints(const std::string& folder);
bool is_committed(const std::string& folder, std::uint64_t id);
// Committed or not, oldest first.
std::vector<std::uint64_t> checkpoint_ids(const std::string& folder);

// Makes the folder for the images.
void prepare_checkpoint(const std::string& folder, std::uint64_t id);
// The images must be synced. If this throws, the checkpoint does not exist.
void commit_checkpoint(const std::string& folder, const Manifest& manifest);
void remove_checkpoint(const std::string& folder, std::uint64_t id);
// Committed or not.
void remove_checkpoints_except(const std::string& folder, const std::set<std::uint64_t>& kept);
// Removes the programs and libraries that no checkpoint uses. No image may be being written.
void remove_unused_objects(const std::string& folder);

}  // namespace belay::store
