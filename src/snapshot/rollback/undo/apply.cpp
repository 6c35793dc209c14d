#include "snapshot/rollback/undo/apply.h"

#include <unistd.h>

#include "base/fault_point.h"
#include "snapshot/rollback/undo/recorder.h"
#include "snapshot/rollback/undo/taken.h"

namespace belay::snapshot::rollback {
namespace {

bool name_is_right(const std::string& path, const Plan::Source& source) {
  const Note& note = source.note();
  const std::optional<struct stat> status = status_of(path);
  if (!status || (status->st_mode & S_IFMT) != (note.mode & S_IFMT)) return !status && note.kind == Kind::kAbsent;
  if (note.kind == Kind::kLink) return link_target(path) == note.text;
  if (note.kind != Kind::kKeptFile) return true;
  const std::optional<struct stat> kept = status_of(source.kept_file());
  return kept && kept->st_dev == status->st_dev && kept->st_ino == status->st_ino;
}

// A kept copy is copied again, since no note would tell of changes to it.
void bring_back_file(const std::string& path, const Plan::Source& source) {
  if (!source.note().copied && link(source.kept_file().c_str(), path.c_str()) == 0) return;
  const File kept = File::open(source.kept_file(), O_RDONLY);
  copy_to_new_file(Reader(kept.fd()), {0, kept.stamp().size}, path, source.note().mode);
  if (source.note().modified) set_modified(path, *source.note().modified);
}

bool hold_the_same_bytes(const std::string& one, const std::string& other) {
  const std::optional<File> files[] = {File::try_open(one, O_RDONLY), File::try_open(other, O_RDONLY)};
  if (!files[0] || !files[1] || files[0]->stamp().size != files[1]->stamp().size) return false;
  for (std::uint64_t at = 0, end = files[0]->stamp().size; at < end; at += kPieceBytes) {
    const Span piece = Span::of(at, kPieceBytes).within({0, end});
    if (Reader(files[0]->fd()).read(piece) != Reader(files[1]->fd()).read(piece)) return false;
  }
  return true;
}

void make_name(const std::string& path, const Plan::Source& source) {
  const Note& note = source.note();
  int result = 0;
  if (note.kind == Kind::kKeptFile) bring_back_file(path, source);
  if (note.kind == Kind::kFolder) result = mkdir(path.c_str(), S_IRWXU);
  if (note.kind == Kind::kLink) result = symlink(note.text.c_str(), path.c_str());
  if (note.kind == Kind::kPipe) result = mkfifo(path.c_str(), S_IRUSR | S_IWUSR);
  if (result != 0) fail_errno("cannot bring back {}", path);
}

// Joins spans that lie close together, so that scattered changes do not make a file each.
std::vector<Span> coalesce(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::begin);
  std::vector<Span> joined;
  for (const Span span : spans) {
    if (span.empty()) continue;
    if (joined.empty() || span.begin > joined.back().end + kPieceBytes) joined.push_back(span);
    joined.back().end = std::max(joined.back().end, span.end);
  }
  return joined;
}

class Applier {
 public:
  Applier(const Plan& plan, const Request& request) : plan_(plan), request_(request), taken_(plan.context.folder) {
    if (!plan.has_later_checkpoint) return;
    const int rank = (request.ranks_here.empty() ? request.ranks : request.ranks_here).front();
    recorder_.emplace(make_interval(request.folder, rank, kUndoneLabel), -1, std::string(kMainLog), plan.context);
  }

  void restore_names() {
    if (recorder_) {
      for_each_wrong_name([&](const std::string& path, const Plan::Source*) {
        recorder_->before_name_change(path, status_of(path) ? Recorder::Change::kMove : Recorder::Change::kCreate);
      });
      recorder_->seal(Durable::kYes);
    }
    std::set<std::string> folders;
    for_each_wrong_name([&](const std::string& path, const Plan::Source* source) {
      if (status_of(path)) taken_.take(path);
      fault_point("rollback-name");
      if (source != nullptr) make_name(path, *source);
      changed_.insert(path);
      folders.insert(parent_path(path));
    });
    for (const auto& [path, mode] : plan_.to_create_empty) Fd::open(path, O_WRONLY | O_CREAT, mode & ALLPERMS);
    taken_.sync();
    for (const std::string& folder : folders) sync_path(folder);
  }

  void restore_content(const std::string& path, const Plan::Content& content) {
    const File handle = File::open(path, O_PATH);
    const Reader reader(handle.fd());
    const struct stat status = status_of(path).value();
    const Span present = Span::of(0, status.st_size);
    std::vector<const Plan::Part*> wrong_parts;
    std::vector<Span> doomed{Span{content.length, present.end}};
    for (const Plan::Part& part : content.parts) {
      if (reader && reader.read(part.span) == part.source.read(part.span)) continue;
      wrong_parts.push_back(&part);
      doomed.push_back(part.span.within(present));
    }
    // The restorer will overwrite what was mapped.
    if (content.mapped) note_changes(handle.fd(), {present});
    const bool is_right = wrong_parts.empty() && present.end == content.length && status.st_mode == content.mode;
    const bool has_wrong_time = content.growth != 0 && content.modified && content.modified != time_of(status.st_mtim);
    if (is_right && !has_wrong_time) return;

    if (status.st_mode != content.mode) note_attributes(path);
    note_changes(handle.fd(), doomed);
    if (is_right) return set_modified(path, *content.modified);
    for (const Span span : reader ? coalesce(doomed) : std::vector<Span>()) {
      taken_.copy_range(path, reader, span, span.size() == present.size());
    }
    taken_.sync();
    if ((status.st_mode & S_IWUSR) == 0) chmod(path.c_str(), status.st_mode | S_IWUSR);
    const File file = File::open(path, O_WRONLY);
    for (const Plan::Part* part : wrong_parts) {
      fault_point("rollback-bytes");
      file.write_at(part->span.begin, part->source.read(part->span));
    }
    fault_point("rollback-length");
    if (ftruncate(file.fd(), static_cast<off_t>(content.length)) != 0) fail_errno("cannot write {}", path);
    fchmod(file.fd(), content.mode & ALLPERMS);
    if (content.modified) set_modified(path, *content.modified);
    file.sync();
    changed_.insert(path);
  }

  // Names that came back as copies become hard links again. A file's number alone does not prove that they were.
  void restore_links(const Plan::Family& family) {
    const auto is_copy = [&](const std::string& path) { return plan_.comes_back_as_copy(path); };
    auto original = std::ranges::find_if_not(family.names, is_copy);
    if (original == family.names.end()) original = family.names.begin();
    for (const std::string& path : family.names) {
      if (path == *original || !is_copy(path) || !hold_the_same_bytes(path, *original)) continue;
      note_changes(File::open(*original, O_PATH).fd(), {Span()});
      if (unlink(path.c_str()) != 0 || link(original->c_str(), path.c_str()) != 0) fail_errno("cannot link {}", path);
      sync_path(parent_path(path));
    }
  }

  // First, since the job may have closed a folder to itself after it changed what is in it.
  void open_up_folders() {
    for (const auto& [path, wanted] : plan_.attributes) {
      const std::optional<struct stat> status = status_of(path);
      if (!status || !S_ISDIR(status->st_mode) || (status->st_mode & S_IRWXU) == S_IRWXU) continue;
      note_attributes(path);
      chmod(path.c_str(), status->st_mode | S_IRWXU);
    }
  }

  // Last, and from the inside out, since a folder's mode may forbid the rest.
  void restore_attributes() {
    for (auto entry = plan_.attributes.rbegin(); entry != plan_.attributes.rend(); ++entry) {
      const auto& [path, wanted] = *entry;
      const std::optional<struct stat> status = status_of(path);
      if (!status || (status->st_mode & S_IFMT) != (wanted.mode & S_IFMT)) continue;
      if (status->st_mode == wanted.mode && Attributes::of(path) == wanted.attributes) continue;
      note_attributes(path);
      wanted.attributes.put_on(path, wanted.mode);
      changed_.insert(path);
    }
    for (auto name = plan_.names.rbegin(); name != plan_.names.rend(); ++name) {
      const Note& note = name->second.note();
      if (plan_.attributes.contains(name->first)) continue;
      if (note.kind == Kind::kFolder || note.kind == Kind::kPipe) chmod(name->first.c_str(), note.mode & ALLPERMS);
    }
  }

  std::vector<std::string> summary() const {
    if (changed_.empty()) return {};
    constexpr std::size_t kNamesShown = 4;
    const std::string& directory = plan_.context.settings.directory;
    std::string names;
    std::size_t shown = 0;
    for (auto path = changed_.begin(); path != changed_.end() && shown < kNamesShown; ++path) {
      const bool is_near = is_under(*path, directory) && path->size() > directory.size() && directory != "/";
      names += (shown++ == 0 ? "" : ", ") + path->substr(is_near ? directory.size() + 1 : 0);
    }
    if (changed_.size() > shown) names += fmt::format(" and {} more", changed_.size() - shown);
    const std::string kept = taken_.folder().empty() ? "" : "; what that took away is kept in " + taken_.folder();
    return {fmt::format("rolled back {} to checkpoint {}{}", names, request_.checkpoint, kept)};
  }

 private:
  // `action` gets null for a name that has appeared in a folder whose every name was noted.
  template <class Action>
  void for_each_wrong_name(Action action) const {
    for (const auto& [path, source] : plan_.names) {
      if (!name_is_right(path, source)) {
        action(path, &source);
      } else if (source.note().kind == Kind::kFolder) {
        for (const std::string& name : names_in(path)) {
          const std::string inside = join(path, name);
          if (!plan_.names.contains(inside) && !plan_.context.excludes(inside)) action(inside, nullptr);
        }
      }
    }
  }

  void note_changes(int fd, const std::vector<Span>& spans) {
    if (!recorder_) return;
    for (const Span span : spans) recorder_->before_write(fd, span);
    recorder_->seal(Durable::kYes);
  }

  void note_attributes(const std::string& path) {
    if (!recorder_) return;
    recorder_->before_new_attributes(File::open(path, O_PATH | O_NOFOLLOW).fd());
    recorder_->seal(Durable::kYes);
  }

  const Plan& plan_;
  const Request& request_;
  Taken taken_;
  std::optional<Recorder> recorder_;  // only a later checkpoint could need these changes undone
  std::set<std::string> changed_;
};

}  // namespace

std::vector<std::string> apply_plan(const Plan& plan, const Request& request) {
  if (plan.names.empty() && plan.contents.empty() && plan.attributes.empty() && plan.to_create_empty.empty()) return {};
  Applier applier(plan, request);
  applier.open_up_folders();
  applier.restore_names();
  for (const auto& [path, content] : plan.contents) applier.restore_content(path, content);
  for (const auto& [key, family] : plan.families) applier.restore_links(family);
  applier.restore_attributes();
  return applier.summary();
}

}  // namespace belay::snapshot::rollback
