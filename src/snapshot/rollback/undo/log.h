// The undo log. It holds states, not operations: each note says what a name stood for, or what a file held, just before
// somebody changed it. The first note on a thing since a checkpoint is thus its state at that checkpoint.
//
//   undo/settings                  from the runtime
//   undo/clock                     its length is the time
//   undo/disks/                    who has written on which file system (volumes.h)
//   undo/RANK.STAMP.LABEL/         one interval of one rank; LABEL is the checkpoint that began it, or a word below
//     log, log-PID-STAMP           of the rank, and of each of its child processes
//     LOG.N                        files that lost their name: hard links, or copies on another file system
//
// "First" must hold between hosts, whose clocks differ. So a writer looks at the state, then takes a stamp by adding a
// byte to the clock file, then makes the note durable, and only then changes anything. Whoever sees that change gets a
// higher stamp. That holds even on NFS, where appends are not atomic but a close precedes a later open.
//
// A log is its durable length (8 bytes, and their checksum) and then records: a length (8 bytes), a checksum (8), a
// Note as MessagePack, and any data. Notes count once a seal follows them. Past the durable length a crash may have
// left anything; before it, a fault is damage.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/path.h"
#include "snapshot/rollback/restore.h"
#include "snapshot/rollback/undo/attributes.h"
#include "snapshot/rollback/undo/files.h"

namespace belay::snapshot::rollback {

inline constexpr std::string_view kRestoredLabel = "restored";  // the rank has been restored
inline constexpr std::string_view kUndoneLabel = "undone";      // a roll-back's own changes
inline constexpr std::string_view kMainLog = "log";

// The same on every host. It only joins notes to each other; files are always found by name.
struct FileKey {
  std::uint64_t volume = 0;
  std::uint64_t inode = 0;
  BELAY_FIELDS(volume, inode)
  bool operator<(const FileKey& other) const { return fields() < other.fields(); }
};

// Stored, so both only ever grow at their end.
enum class Kind : std::uint8_t {
  kContext,     // the first: `text` is a Context
  kSeal,        // `number` is the stamp of the notes since the last seal
  kAbsent,      // the name stood for nothing
  kKeptFile,    // for the file that is now at `text`, in the interval's folder
  kFolder,      // for a folder; all that it held has an earlier note
  kLink,        // for a symbolic link to `text`
  kPipe,        // for a FIFO
  kLength,      // the file had `number` bytes; precedes every change of its content or mode
  kBytes,       // it held `bytes` bytes of data, or zeros, at the offset `number`
  kAttributes,  // the file or folder had this mode, group and extended attributes
  // The rest undo nothing. They let a restart find changes that no note tells of.
  kWritten,  // the file was open and had `number` bytes; the writer's own writes to it had been seen
  kSuspect,  // the same for one that changes while the writer has it open, with no write seen
  kBlind,    // from the time `number` to `modified`, if given, files may have changed unseen, because of `text`
};

struct Note {
  Kind kind = Kind::kAbsent;
  std::string path;    // canonical; empty for a file that is open but has lost its name
  bool local = false;  // on a disk of the writer's host, as opposed to the job folder's or a network's
  FileKey key;
  std::uint32_t mode = 0;
  std::uint64_t number = 0;
  std::string text;
  bool other_names = false;                  // the file has hard links
  bool copied = false;                       // what is kept is not the file itself
  bool mapped = false;                       // so its content changes unseen, and is in the image
  std::optional<std::uint64_t> fingerprint;  // none if the content may be changing
  std::uint64_t bytes = 0;
  std::optional<std::uint64_t> data_checksum;  // none for zeros, which are not stored
  std::optional<Time> modified;
  std::uint32_t links = 0;
  std::uint64_t growth = kEndOfAnyFile;  // kLength: the writer may append this much more, and if not all, only append
  std::optional<Attributes> attributes;
  std::uint64_t disk = 0;      // which one, if it is local; see volumes.h
  std::uint64_t grown_to = 0;  // kLength: how long the writer found the file, with all that it was allowed to append
  bool held = false;           // kLength: it was open for appending when the interval began
  std::string program;         // kBlind: the program or library that is the cause, if one is
  BELAY_FIELDS(kind, path, local, key, mode, number, text, other_names, copied, mapped, fingerprint, bytes,
               data_checksum, modified, links, growth, attributes, disk, grown_to, held, program)
};

// How the job was set when a log was begun.
struct Context {
  Settings settings;  // its patterns are absolute, or single names
  std::string folder;
  BELAY_FIELDS(settings, folder)

  static Context of_job(const std::string& folder);
  bool excludes(std::string_view path) const;
};

std::string undo_path(const std::string& job_folder);
std::uint64_t take_stamp(const std::string& undo_folder);

struct IntervalName {
  int rank = 0;
  std::uint64_t stamp = 0;
  std::string label;

  static std::optional<IntervalName> parse(std::string_view name);
  std::string text() const;
};

// Makes the folder of a new interval, and returns its path.
std::string make_interval(const std::string& job_folder, int rank, std::string_view label);

// Its members throw a Failure, after which the notes since the last seal are void.
class LogWriter {
 public:
  // `anchor` is a descriptor of the interval's folder by which to follow it if it moves, or -1.
  LogWriter(std::string interval, int anchor, std::string name, const Context& context);

  std::string folder() const { return anchor_ < 0 ? interval_ : name_of(anchor_); }
  // A new name in that folder.
  std::string name_for_kept_file();

  void add(Note note, std::string_view data = {});
  // For a note that no change waits for. It alone gives seal() no cause to sync.
  void add_without_sync(const Note& note);
  // Does nothing if there are no notes, unless `even_if_empty`.
  void seal(Durable durable, bool even_if_empty = false);
  void abandon_unsealed();
  bool needs_sync() const { return needs_sync_; }

 private:
  void append(const Note& note, std::string_view data);
  void open();

  std::string interval_;
  int anchor_;
  std::string name_;
  std::string context_;
  std::optional<File> file_;  // open only while there are unsealed notes
  std::uint64_t sealed_end_ = 0;
  std::uint64_t end_ = 0;
  int kept_files_ = 0;
  bool needs_sync_ = false;
  bool names_synced_ = false;  // those in the interval's folder
  bool path_synced_ = false;   // those that lead to it
};

struct Entry {
  Note note;
  std::uint64_t stamp = 0;
  std::uint64_t data_offset = 0;
};

struct Log {
  std::string path;
  std::optional<Context> context;  // none if nothing was ever sealed
  std::vector<Entry> entries;
  bool is_first = false;  // of its rank, since the checkpoint that is being planned for

  // Both throw a Failure if the log is damaged.
  static Log read(const std::string& path);
  std::string data_of(const Entry& entry) const;
};

bool is_log_name(std::string_view name);

}  // namespace belay::snapshot::rollback
