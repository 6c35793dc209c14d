#include "snapshot/rollback/undo/recorder.h"

#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/fault_point.h"

namespace belay::snapshot::rollback {
namespace {

// ext4, XFS, Btrfs, tmpfs, ramfs, overlayfs, ZFS and F2FS. Any other is taken to be the same on all hosts.
constexpr std::uint32_t kLocalFileSystems[] = {0xef53,     0x58465342, 0x9123683e, 0x01021994,
                                               0x858458f6, 0x794c7630, 0x2fc12fc1, 0xf2f52010};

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

void report_unreadable(std::string_view path) {
  report(fmt::format("{} cannot be read, so a restart cannot put back what is being destroyed in it", path));
}

}  // namespace

Volumes::Volumes(const std::string& job_folder) {
  if (const auto status = status_of(undo_path(job_folder))) job_device_ = status->st_dev;
}

Volumes::Place Volumes::place_of(int fd) {
  const std::optional<struct statx> status = quick_status(fd);
  if (!status) return {};
  const dev_t device = makedev(status->stx_dev_major, status->stx_dev_minor);
  const auto [entry, is_new] = by_device_.try_emplace(device);
  Place& place = entry->second;
  if (struct statfs system{}; is_new && device != job_device_ && arch::syscall(SYS_fstatfs, fd, &system) == 0) {
    // Each host numbers its devices in its own way.
    place.local = std::ranges::count(kLocalFileSystems, static_cast<std::uint32_t>(system.f_type)) != 0;
    place.key.volume = place.local ? device : system.f_type;
  }
  return {{place.key.volume, status->stx_ino}, place.local};
}

Recorder::Recorder(std::string interval, int anchor, std::string log_name, Context context)
    : context_(std::move(context)),
      log_(std::move(interval), anchor, std::move(log_name), context_),
      volumes_(context_.folder) {}

void Recorder::before_name_change(const std::string& path, Change change) {
  if (!path.empty() && !has_path_or_ancestor(noted_names_, path) && !is_bound_to_fail(path, change)) note_name(path);
}

void Recorder::note_name(const std::string& path) {
  if (noted_names_.contains(path) || context_.excludes(path)) return;
  const std::optional<struct stat> status = status_of(path);
  const std::optional<File> file = File::try_open(status ? path : parent_path(path), O_PATH | O_NOFOLLOW);
  if (!file && (errno == ENOENT || errno == EACCES || errno == ENOTDIR)) return;
  if (!file) fail_errno("cannot examine {}", path);
  const Volumes::Place place = volumes_.place_of(file->fd());
  Note note{.path = path, .local = place.local, .key = place.key, .mode = status ? status->st_mode : 0};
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
  note.other_names = status.st_nlink > 1;
  note.number = status.st_size;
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
    if (!note.other_names) contents_[note.key] = {};
  }
  note.kind = Kind::kKeptFile;
}

std::uint64_t Recorder::before_write(int fd, Span span, Unseen unseen) {
  const std::optional<struct statx> status = quick_status(fd);
  // A file without any name is saved in the image.
  if (!status || !S_ISREG(status->stx_mode) || status->stx_nlink == 0) return 0;
  const Volumes::Place place = volumes_.place_of(fd);
  auto known = contents_.find(place.key);
  const auto has_found_a_name = [&] { return known->second.is_nameless && !name_of(fd).ends_with(kLostName); };
  if (known == contents_.end() || unseen != Unseen::kNot || has_found_a_name()) {
    known = contents_.insert_or_assign(place.key, begin_content(fd, place, unseen)).first;
  }
  Content& content = known->second;
  save_bytes(fd, content, span.within({0, content.length}));
  return content.saved.start_of_run_to(content.length);
}

Recorder::Content Recorder::begin_content(int fd, Volumes::Place place, Unseen unseen) {
  struct stat status {};
  if (system_call(SYS_fstat, fd, &status) < 0) fail_errno("cannot examine {}", name_of(fd));
  Note note{.kind = Kind::kLength, .path = name_of(fd), .local = place.local, .key = place.key};
  if (!note.path.starts_with('/') || context_.excludes(note.path)) return {};
  const auto is_its_name = [&] {
    const std::optional<struct stat> named = status_of(note.path);
    return named && named->st_ino == status.st_ino;
  };
  // The name by which it was opened may have been removed, and given to it again.
  if (!is_its_name() && note.path.ends_with(kLostName)) note.path.resize(note.path.size() - kLostName.size());
  if (!is_its_name()) note.path.clear();
  note.other_names = status.st_nlink > 1;
  Content content{.identity = note, .length = static_cast<std::uint64_t>(status.st_size)};
  content.is_nameless = note.path.empty();

  note.mode = status.st_mode;
  note.number = content.length;
  note.mapped = unseen == Unseen::kMapped;
  if (const Reader reader(fd); reader && unseen == Unseen::kNot) {
    note.fingerprint = fingerprint(content.length, [&](Span span) { return reader.read(span); });
  }
  log_.add(std::move(note));
  return content;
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
  Note note = content.identity;
  note.kind = Kind::kBytes;
  for (const Span gap : content.saved.gaps(content.last_saved)) {
    for (note.number = gap.begin; note.number < gap.end; note.number += kPieceBytes) {
      log_.add(note, reader.read(Span::of(note.number, kPieceBytes).within(gap)));
    }
  }
  content.saved.add(content.last_saved);
}

void Recorder::note_created(int fd) { contents_[volumes_.place_of(fd).key] = {}; }

// Noting a thing twice does no harm, since only the first note counts.
void Recorder::abandon() {
  log_.abandon_unsealed();
  noted_names_.clear();
  contents_.clear();
}

}  // namespace belay::snapshot::rollback
