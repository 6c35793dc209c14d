// Decides what must be noted before a change, for one writer in one interval, and remembers what has been.
//
// The before_...() calls only add notes; the change may be made once seal() has returned. Any of them may throw a
// Failure, which abandon() must follow. Like files.h, this uses no malloc.
#pragma once

#include <map>
#include <set>
#include <string>

#include "snapshot/rollback/undo/log.h"

namespace belay::snapshot::rollback {

// Tells files apart in the same way on every host.
class Volumes {
 public:
  explicit Volumes(const std::string& job_folder);

  struct Place {
    FileKey key;
    bool local = false;
  };
  Place place_of(int fd);

 private:
  dev_t job_device_ = 0;
  std::map<dev_t, Place> by_device_;
};

class Recorder {
 public:
  Recorder(std::string interval, int anchor, std::string log_name, Context context);

  // What an operation does to a name. If it is bound to fail, nothing is noted.
  enum class Change { kCreate, kRemoveFile, kRemoveFolder, kMove, kReplace };
  // The path is canonical, or empty for nothing. From now on anything may happen to that name and to those under it.
  void before_name_change(const std::string& path, Change change);

  // How the content of a file may be changing without any call.
  enum class Unseen { kNot, kBeingWritten, kMapped };
  // Before `span` is overwritten or cut off. An empty span is for appending, and for a new mode or name. `fd` may be of
  // any kind, O_PATH included. Returns the offset from which the file may now be written without asking.
  std::uint64_t before_write(int fd, Span span, Unseen unseen = Unseen::kNot);

  // The file did not exist before this interval, so its content needs no notes.
  void note_created(int fd);

  void seal(Durable durable, bool even_if_empty = false) { log_.seal(durable, even_if_empty); }
  void abandon();

  const Context& context() const { return context_; }
  std::string folder() const { return log_.folder(); }

 private:
  struct Content {
    Note identity;             // the part that its notes have in common
    std::uint64_t length = 0;  // when it was first noted; nothing past this needs saving
    bool is_nameless = false;  // it was reached through a name that it has lost, and may have others
    Extents saved;
    Span last_saved;
  };

  void note_name(const std::string& path);
  void keep_file(const File& file, const struct stat& status, Note& note);
  Content begin_content(int fd, Volumes::Place place, Unseen unseen);
  void save_bytes(int fd, Content& content, Span span);

  Context context_;
  LogWriter log_;
  Volumes volumes_;
  std::set<std::string, std::less<>> noted_names_;
  std::map<FileKey, Content> contents_;
};

}  // namespace belay::snapshot::rollback
