// What the logs say the files were at a checkpoint.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "snapshot/rollback/undo/log.h"

namespace belay::snapshot::rollback {

// The intervals in a job's folder, oldest first.
std::vector<IntervalName> list_intervals(const std::string& job_folder);

// For each rank that has one, the stamp of the interval that this checkpoint began. The number of a checkpoint that
// failed may be used again, so it is the last.
std::map<int, std::uint64_t> beginnings(const std::vector<IntervalName>& intervals, std::uint64_t checkpoint);

struct Plan {
  struct Source {
    const Log* log;
    const Entry* entry;

    const Note& note() const { return entry->note; }
    std::string kept_file() const { return join(parent_path(log->path), note().text); }
    // `span` lies in that of the note.
    std::string read(Span span) const { return log->data_of(*entry).substr(span.begin - note().number, span.size()); }
  };

  struct Part {
    Span span;
    Source source;
  };

  struct Content {
    std::uint64_t length = 0;
    std::uint32_t mode = 0;
    std::optional<std::uint64_t> fingerprint;
    bool mapped = false;
    std::optional<Time> modified;
    std::uint64_t growth = 0;  // the job has added no more than this; if it is not kEndOfAnyFile, only at the end
    bool held = false;         // open for appending at the checkpoint
    bool shared = false;       // others have appended to it between the job's own appends
    std::vector<Part> parts;   // no two overlap; what they leave out has not changed
    Extents saved;             // all of them together
  };

  struct Access {
    std::uint32_t mode = 0;
    Attributes attributes;
  };

  // The names that one file had at the checkpoint, as far as the job has used them since.
  struct Family {
    std::set<std::string> names;
    std::uint32_t links = 0;  // how many it had
    bool changed = false;     // its content
  };

  // Whether the name is going to stand for a copy of its file.
  bool comes_back_as_copy(const std::string& path) const;

  // Throws SharedFile, or a Failure if a log is missing or damaged.
  static Plan read(const Request& request);

  Context context;
  std::deque<Log> logs;
  // By the paths that the files had at the checkpoint, as moved since. A folder precedes what is in it.
  std::map<std::string, Source, std::less<>> names;
  std::map<std::string, Content> contents;
  std::map<std::string, Access> attributes;
  std::map<FileKey, Family> families;  // of files that had hard links
  // Files that should not have changed, since no note tells of it. Hosts may have had different views of one.
  std::map<std::string, std::vector<Source>> suspects;
  std::map<std::pair<const Log*, std::uint64_t>, Source> blind_spells;  // by their beginnings, which differ
  std::vector<std::pair<std::string, std::uint32_t>> to_create_empty;   // with their modes
  bool has_later_checkpoint = false;
  std::uint64_t last_stamp = 0;
};

}  // namespace belay::snapshot::rollback
