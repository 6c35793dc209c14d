// Decides what must be noted before a change, for one writer in one interval, and remembers what has been.
//
// The before_...() calls only add notes; the change may be made once seal() has returned. Any of them may throw a
// Failure, which abandon() must follow. Like files.h, this uses no malloc.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "snapshot/rollback/undo/log.h"
#include "snapshot/rollback/undo/sync_budget.h"
#include "snapshot/rollback/undo/volumes.h"

namespace belay::snapshot::rollback {

class Recorder {
 public:
  Recorder(std::string interval, int anchor, std::string log_name, Context context);
  // For a process that is not the rank, with a log of its own in the rank's interval.
  static std::unique_ptr<Recorder> for_child(const std::string& interval);

  // What an operation does to a name. If it is bound to fail, nothing is noted.
  enum class Change { kCreate, kRemoveFile, kRemoveFolder, kMove, kReplace };
  // The path is canonical, or empty for nothing. From now on anything may happen to that name and to those under it.
  void before_name_change(const std::string& path, Change change);

  // How the content of a file may be changing without any call.
  enum class Unseen { kNot, kBeingWritten, kMapped };
  // Before `span` is overwritten or cut off. An empty span is for growing, and for a new time or name. `fd` may be of
  // any kind, O_PATH included. Returns the offset from which the file may now be written without asking.
  std::uint64_t before_write(int fd, Span span, Unseen unseen = Unseen::kNot);
  // Before a write with O_APPEND; of no bytes if the file has only been opened. Others may append to such a file too,
  // so the notes bound what this writer adds: exactly, as long as that costs little. Returns whether it has stopped
  // counting, since the file has been changed in other ways.
  bool before_append(int fd, std::uint64_t bytes);
  // The file is open for appending as the interval begins.
  void note_held(int fd);
  // Counts up to `most` bytes as appended, as far as the notes allow them already. Returns how many.
  std::uint64_t take_allowance(int fd, std::uint64_t most);
  // Before the mode, the owner or an extended attribute of a file or a folder changes.
  void before_new_attributes(int fd);

  // The file did not exist before this interval, so its content needs no notes.
  void note_created(int fd);

  // For the restart's search for changes that were not seen; see Kind. `state` has what is particular to the kind.
  void note_watched(int fd, Note state);
  // From now on files may change unseen. `program` is the program or library that is to blame, if one is.
  void begin_blind_spell(const std::string& cause, const std::string& program = {});
  void end_blind_spells();

  // As with an io_uring; so opening a file may be the last that is seen of it.
  bool has_unseen_writes = false;

  void seal(Durable durable, bool even_if_empty = false);
  void abandon();

  const Context& context() const { return context_; }
  std::string folder() const { return log_.folder(); }

 private:
  struct Content {
    Note first;                // what it was like when it was first noted
    std::uint64_t length = 0;  // nothing past this needs saving
    bool is_nameless = false;  // it was reached through a name that it has lost, and may have others
    std::uint64_t appended = 0;
    std::uint64_t may_grow = kEndOfAnyFile;  // as far as the notes say
    std::uint64_t last_raise = 0;            // of that
    Extents saved;
    Span last_saved;
  };

  void note_name(const std::string& path);
  void keep_file(const File& file, const struct stat& status, Note& note);
  std::optional<Note> describe(int fd, Kind kind);
  Content* content_of(int fd, Unseen unseen);
  Content begin_content(int fd, Unseen unseen);
  void let_grow(Content& content, std::uint64_t bytes, std::uint64_t grown_to = 0);
  void save_bytes(int fd, Content& content, Span span);

  Context context_;
  Volumes volumes_;
  LogWriter log_;
  SyncBudget budget_;
  std::set<std::string, std::less<>> noted_names_;
  std::map<FileKey, Content> contents_;
  std::set<std::pair<Kind, FileKey>> noted_once_;
  std::map<std::string, Note> blind_spells_;  // by their causes
};

}  // namespace belay::snapshot::rollback
