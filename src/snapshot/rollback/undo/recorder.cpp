#include "snapshot/rollback/undo/recorder.h"

#include "base/fault_point.h"

namespace belay::snapshot::rollback {
namespace {

// What the kernel appends to the name of an open file once that name is removed.
constexpr std::string_view kLostName = " (deleted)";

bool is_bound_to_fail(const std::string& path, Recorder::Change change) {
  using enum Recorder::Change;
  const std::optional<struct stat> status = status_of(path);
  if (!status) return change != kCreate && change != kReplace;
  if (change == kCreate || change == kMove) return change == kCreate;
  if (!S_ISDIR(status->st_mode)) return change == kRemoveFolder;
  return change == kRemoveFile || !names_in(path).empty();
}

// Every save costs a sync. So it takes more than was asked for, and ever more while the file is written in sequence.
Span widen(Span wanted, Span last_saved) {
  constexpr std::uint64_t kBlock = 256 << 10;
  constexpr std::uint64_t kLongestRun = 32 << 20;
  const std::uint64_t begin = wanted.begin / kBlock * kBlock;
  const std::uint64_t ahead = begin == last_saved.end ? std::min(2 * last_saved.size(), kLongestRun) : 0;
  return {begin, (std::max(wanted.end, begin + ahead) + kBlock - 1) / kBlock * kBlock};
}

void describe_file(const struct stat& status, Note& note) {
  note.number = status.st_size;
  note.modified = time_of(status.st_mtim);
  note.links = status.st_nlink;
  note.other_names = status.st_nlink > 1;
}

void report_unreadable(std::string_view path) {
  report(fmt::format("{} cannot be read, so a restart cannot put back what is being destroyed in it", path));
}

}  // namespace

Recorder::Recorder(std::string interval, int anchor, std::string log_name, Context context)
    : context_(std::move(context)),
      volumes_(context_.folder, IntervalName::parse(interval.substr(interval.rfind('/') + 1)).value().rank),
      log_(std::move(interval), anchor, std::move(log_name), context_) {}

std::unique_ptr<Recorder> Recorder::for_child(const std::string& interval) {
  const std::string undo = parent_path(interval);
  const std::string name = fmt::format("{}-{}-{}", kMainLog, arch::syscall(SYS_getpid), take_stamp(undo));
  return std::make_unique<Recorder>(interval, -1, name, Context::of_job(parent_path(undo)));
}

void Recorder::before_name_change(const std::string& path, Change change) {
  if (!path.empty() && !has_path_or_ancestor(noted_names_, path) && !is_bound_to_fail(path, change)) note_name(path);
}

void Recorder::note_name(const std::string& path) {
  if (noted_names_.contains(path) || context_.excludes(path)) return;
  const std::optional<struct stat> status = status_of(path);
  const std::optional<File> file = File::try_open(status ? path : parent_path(path), O_PATH | O_NOFOLLOW);
  if (!file && (errno == ENOENT || errno == EACCES || errno == ENOTDIR)) return;
  if (!file) fail_errno("cannot examine {}", path);
  Note note{.path = path, .mode = status ? status->st_mode : 0};
  volumes_.locate(file->fd(), note);
  switch (note.mode & S_IFMT) {
    case 0: note.kind = Kind::kAbsent; break;
    case S_IFIFO: note.kind = Kind::kPipe; break;
    case S_IFREG: keep_file(*file, *status, note); break;
    case S_IFLNK:
      note.kind = Kind::kLink;
      note.text = link_target(path);
      break;
    case S_IFDIR:
      note.kind = Kind::kFolder;
      note.attributes = Attributes::of(path);
      for (const std::string& name : names_in(path)) note_name(join(path, name));
      break;
    default: break;
  }
  // A socket, a device or an unreadable file cannot be brought back.
  if (!status || note.kind != Kind::kAbsent) log_.add(std::move(note));
  noted_names_.insert(path);
}

void Recorder::keep_file(const File& file, const struct stat& status, Note& note) {
  note.text = log_.name_for_kept_file();
  describe_file(status, note);
  const std::string kept = join(log_.folder(), note.text);
  fault_point("undo-keep");
  if (arch::syscall(SYS_linkat, AT_FDCWD, note.path.c_str(), AT_FDCWD, kept.c_str(), 0) != 0) {
    const Reader reader(file.fd());
    if (!reader) return report_unreadable(note.path);
    try {
      copy_to_new_file(reader, {0, note.number}, kept, S_IRUSR);
    } catch (const Failure&) {
      arch::syscall(SYS_unlinkat, AT_FDCWD, kept.c_str(), 0);
      throw;
    }
    note.copied = true;
    note.attributes = Attributes::of(note.path);
    // What happens to it under another name must be noted afresh, under that name.
    if (note.other_names) contents_.erase(note.key);
    if (!note.other_names) contents_[note.key] = {};
  }
  note.kind = Kind::kKeptFile;
}

std::uint64_t Recorder::before_write(int fd, Span span, Unseen unseen) {
  Content* content = content_of(fd, unseen);
  if (content == nullptr) return 0;
  let_grow(*content, kEndOfAnyFile);
  save_bytes(fd, *content, span.within({0, content->length}));
  return content->saved.start_of_run_to(content->length);
}

bool Recorder::before_append(int fd, std::uint64_t bytes) {
  Content* content = content_of(fd, Unseen::kNot);
  if (content == nullptr || content->may_grow == kEndOfAnyFile) return true;
  const std::uint64_t unused = content->may_grow - content->appended;
  content->appended = Span::of(content->appended, bytes).end;
  if (bytes > unused) {
    // The bound runs ahead ever further while syncs are too dear, and closes in again afterwards.
    const bool is_cheap = budget_.spend(read_clock(CLOCK_MONOTONIC));
    const std::uint64_t ahead = is_cheap ? Span{bytes, content->last_raise}.size() / 2 : 2 * content->last_raise;
    content->last_raise = Span::of(bytes, ahead).end;
    const std::optional<struct statx> status = quick_status(fd, STATX_SIZE);
    const std::uint64_t length = status ? status->stx_size : 0;
    let_grow(*content, Span::of(content->appended, ahead).end, length + unused);
  } else if (content->may_grow == 0 && noted_once_.insert({Kind::kLength, content->first.key}).second) {
    log_.add_without_sync(content->first);
  }
  return content->may_grow == kEndOfAnyFile;
}

void Recorder::note_held(int fd) {
  if (Content* content = content_of(fd, Unseen::kNot)) content->first.held = true;
  before_append(fd, 0);
}

std::uint64_t Recorder::take_allowance(int fd, std::uint64_t most) {
  Content* content = content_of(fd, Unseen::kNot);
  if (content == nullptr) return 0;
  const std::uint64_t taken = std::min(most, content->may_grow - content->appended);
  content->appended += taken;
  return taken;
}

void Recorder::let_grow(Content& content, std::uint64_t bytes, std::uint64_t grown_to) {
  if (bytes <= content.may_grow) return;
  Note note = content.first;
  note.growth = bytes == kEndOfAnyFile ? bytes : bytes - content.may_grow;
  note.grown_to = grown_to;
  content.may_grow = bytes;
  log_.add(std::move(note));
}

// Null for what is not a file, and for a file without any name, which is saved in the image.
Recorder::Content* Recorder::content_of(int fd, Unseen unseen) {
  const std::optional<struct statx> status = quick_status(fd);
  if (!status || !S_ISREG(status->stx_mode) || status->stx_nlink == 0) return nullptr;
  const FileKey key = volumes_.key_of(fd);
  auto known = contents_.find(key);
  const auto has_found_a_name = [&] { return known->second.is_nameless && !name_of(fd).ends_with(kLostName); };
  if (known == contents_.end() || unseen != Unseen::kNot || has_found_a_name()) {
    known = contents_.insert_or_assign(key, begin_content(fd, unseen)).first;
  }
  return &known->second;
}

// Nothing if it is excluded.
std::optional<Note> Recorder::describe(int fd, Kind kind) {
  struct stat status {};
  if (system_call(SYS_fstat, fd, &status) < 0) fail_errno("cannot examine {}", name_of(fd));
  std::string path = name_of(fd);
  if (!path.starts_with('/') || context_.excludes(path)) return std::nullopt;
  const auto is_its_name = [&] {
    const std::optional<struct stat> named = status_of(path);
    return named && named->st_ino == status.st_ino;
  };
  // The name by which it was opened may have been removed, and given to it again.
  if (!is_its_name() && path.ends_with(kLostName)) path.resize(path.size() - kLostName.size());
  if (!is_its_name()) path.clear();
  Note note{.kind = kind, .path = std::move(path), .mode = status.st_mode};
  volumes_.locate(fd, note);
  if (S_ISREG(status.st_mode)) describe_file(status, note);
  return note;
}

Recorder::Content Recorder::begin_content(int fd, Unseen unseen) {
  std::optional<Note> note = describe(fd, Kind::kLength);
  if (!note) return {};
  note->growth = 0;
  note->mapped = unseen == Unseen::kMapped;
  if (unseen == Unseen::kNot) note->fingerprint = fingerprint_of(fd, note->number);
  return {.first = *note, .length = note->number, .is_nameless = note->path.empty(), .may_grow = 0};
}

void Recorder::before_new_attributes(int fd) {
  std::optional<Note> note = describe(fd, Kind::kAttributes);
  if (!note || (!S_ISREG(note->mode) && !S_ISDIR(note->mode) && !S_ISFIFO(note->mode))) return;
  // A file may have come to a new name from an old one; a new file's content is the only one that is never noted.
  const auto content = contents_.find(note->key);
  const bool is_new = S_ISREG(note->mode) ? content != contents_.end() && content->second.first.mode == 0
                                          : has_path_or_ancestor(noted_names_, note->path);
  if (is_new || (!note->path.empty() && !noted_once_.insert({note->kind, note->key}).second)) return;
  note->attributes = Attributes::of(descriptor_path(fd));
  log_.add(std::move(*note));
}

void Recorder::note_watched(int fd, Note state) {
  const std::optional<Note> now = describe(fd, state.kind);
  if (!now || now->path.empty() || has_path_or_ancestor(noted_names_, now->path)) return;
  if (!noted_once_.insert({now->kind, now->key}).second) return;
  state.path = now->path;
  volumes_.locate(fd, state);
  log_.add_without_sync(state);
}

void Recorder::begin_blind_spell(const std::string& cause, const std::string& program) {
  if (blind_spells_.contains(cause)) return;
  const File directory = File::open(".", O_PATH);
  Note note{.kind = Kind::kBlind, .path = name_of(directory.fd()), .text = cause, .program = program};
  note.number = await_new_file_time();
  volumes_.locate(directory.fd(), note);
  log_.add(blind_spells_[cause] = std::move(note));
}

void Recorder::end_blind_spells() {
  for (auto& [cause, note] : std::exchange(blind_spells_, {})) {
    note.modified = read_clock(CLOCK_REALTIME);
    log_.add(std::move(note));
  }
}

void Recorder::save_bytes(int fd, Content& content, Span span) {
  const std::vector<Span> unsaved = content.saved.gaps(span);
  if (unsaved.empty()) return;
  const Reader reader(fd);
  if (!reader) {
    content.length = 0;
    return report_unreadable(name_of(fd));
  }
  content.last_saved = widen({unsaved.front().begin, span.end}, content.last_saved).within({0, content.length});
  Note note{.kind = Kind::kBytes, .path = content.first.path, .other_names = content.first.other_names};
  volumes_.locate(fd, note);
  for (const Span gap : content.saved.gaps(content.last_saved)) {
    for (note.number = gap.begin; note.number < gap.end; note.number += kPieceBytes) {
      log_.add(note, reader.read(Span::of(note.number, kPieceBytes).within(gap)));
    }
  }
  content.saved.add(content.last_saved);
}

void Recorder::note_created(int fd) { contents_[volumes_.key_of(fd)] = {}; }

void Recorder::seal(Durable durable, bool even_if_empty) {
  const bool syncs = durable == Durable::kYes && log_.needs_sync();
  const Time began = syncs ? read_clock(CLOCK_MONOTONIC) : 0;
  log_.seal(durable, even_if_empty);
  if (syncs) budget_.on_sync(read_clock(CLOCK_MONOTONIC) - began);
}

// Noting a thing twice does no harm, since only the first note counts.
void Recorder::abandon() {
  log_.abandon_unsealed();
  noted_names_.clear();
  contents_.clear();
  noted_once_.clear();
  blind_spells_.clear();
}

}  // namespace belay::snapshot::rollback
