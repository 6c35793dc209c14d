#include "snapshot/rollback/undo/log.h"

#include <unistd.h>

#include <charconv>
#include <cstring>

#include "base/fault_point.h"
#include "control/codec.h"

namespace belay::snapshot::rollback {
namespace {

using store::image::checksum;

// Heads a log, with its durable length, and each record, with the length of its note.
struct Prefix {
  std::uint64_t length = 0;
  std::uint64_t checksum = 0;

  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
};

Prefix log_prefix(std::uint64_t durable_length) { return {durable_length, checksum(Prefix{durable_length}.bytes())}; }

// Room for the notes of an ordinary interval, so that they can be written on a disk that has filled up since.
constexpr std::uint64_t kReservedLogBytes = 16384;

void sync_folder(const std::string& path) { File::open(path, O_RDONLY | O_DIRECTORY).sync(); }

std::uint64_t stored_bytes(const Note& note) { return note.data_checksum ? note.bytes : 0; }

// Advances `offset` past the record. Nothing if there is no whole one.
std::optional<Entry> read_entry(const File& file, std::uint64_t& offset, std::uint64_t file_length) {
  Prefix prefix;
  if (file.read_at(offset, &prefix, sizeof prefix) != sizeof prefix || prefix.length > kPieceBytes) return std::nullopt;
  std::string encoded(prefix.length, '\0');
  encoded.resize(file.read_at(offset + sizeof prefix, encoded.data(), encoded.size()));
  if (checksum(encoded) != prefix.checksum) return std::nullopt;
  Entry entry{.note = control::decode<Note>(encoded), .data_offset = offset + sizeof prefix + prefix.length};
  if (entry.note.kind > Kind::kBlind) fail("{} was written by a newer Belay; restart with that one", file.path());
  if (entry.note.bytes > kPieceBytes) return std::nullopt;
  offset = entry.data_offset + stored_bytes(entry.note);
  return offset <= file_length ? std::optional(std::move(entry)) : std::nullopt;
}

std::optional<std::string> read_data(const File& file, const Entry& entry) {
  std::string data(entry.note.bytes, '\0');
  if (!entry.note.data_checksum) return data;
  file.read_at(entry.data_offset, data.data(), data.size());
  return checksum(data) == entry.note.data_checksum ? std::optional(std::move(data)) : std::nullopt;
}

}  // namespace

Context Context::of_job(const std::string& folder) {
  const File settings = File::open_stored(undo_path(folder) + "/settings");
  return {control::decode<Settings>(settings.read_all()), parent_path(parent_path(name_of(settings.fd())))};
}

bool Context::excludes(std::string_view path) const {
  // What lies in /dev/shm itself is shared memory, which is in the images. Folders there hold ordinary files.
  constexpr std::string_view kShared = "/dev/shm/";
  const bool is_in_a_shared_folder = path.starts_with(kShared) && path.find('/', kShared.size()) != path.npos;
  if ((is_under(path, "/dev") && !is_in_a_shared_folder) || is_under(path, "/proc") || is_under(path, "/sys"))
    return true;
  if (path.starts_with("/dev/shm/belay-backend-")) return true;
  for (const std::string_view own : {"undo", "taken", "checkpoints", "objects"}) {
    if (is_under(path, folder) && is_under(path, join(folder, own))) return true;
  }
  return std::ranges::any_of(settings.exclude,
                             [&](const std::string& pattern) { return pattern_covers(pattern, path); });
}

std::string undo_path(const std::string& job_folder) { return job_folder + "/undo"; }

std::uint64_t take_stamp(const std::string& undo_folder) {
  File clock = File::open(undo_folder + "/clock", O_WRONLY | O_APPEND);
  if (system_call(SYS_write, clock.fd(), "", 1) != 1) fail_errno("cannot write {}", clock.path());
  const long stamp = arch::syscall(SYS_lseek, clock.fd(), 0, SEEK_CUR);
  if (system_call(SYS_close, clock.take().release()) < 0) fail_errno("cannot write {}", clock.path());
  return stamp;
}

std::optional<IntervalName> IntervalName::parse(std::string_view name) {
  IntervalName parsed;
  const auto take_number = [&](auto& number) {
    const auto [end, error] = std::from_chars(name.begin(), name.end(), number);
    name.remove_prefix(end - name.begin());
    if (error != std::errc() || !name.starts_with('.')) return false;
    name.remove_prefix(1);
    return true;
  };
  if (!take_number(parsed.rank) || !take_number(parsed.stamp)) return std::nullopt;
  parsed.label = name;
  return parsed;
}

std::string IntervalName::text() const { return fmt::format("{}.{}.{}", rank, stamp, label); }

std::string make_interval(const std::string& job_folder, int rank, std::string_view label) {
  const std::string undo = undo_path(job_folder);
  std::string path = join(undo, IntervalName{rank, take_stamp(undo), std::string(label)}.text());
  store::image::make_folder(path);
  return path;
}

bool is_log_name(std::string_view name) { return name.starts_with(kMainLog) && name.find('.') == name.npos; }

LogWriter::LogWriter(std::string interval, int anchor, std::string name, const Context& context)
    : interval_(std::move(interval)), anchor_(anchor), name_(std::move(name)), context_(control::encode(context)) {}

std::string LogWriter::name_for_kept_file() {
  names_synced_ = false;
  return fmt::format("{}.{}", name_, ++kept_files_);
}

void LogWriter::open() {
  if (file_) return;
  file_ = File::open(join(folder(), name_), O_WRONLY | O_CREAT);
  end_ = sealed_end_;
  if (end_ != 0) return;
  arch::syscall(SYS_fallocate, file_->fd(), FALLOC_FL_KEEP_SIZE, 0, kReservedLogBytes);
  end_ = sizeof(Prefix);
  append({.kind = Kind::kContext, .text = context_}, {});
}

void LogWriter::append(const Note& note, std::string_view data) {
  const std::string encoded = control::encode(note);
  const std::string record = std::string(Prefix{encoded.size(), checksum(encoded)}.bytes()) + encoded;
  file_->write_at(end_, record);
  file_->write_at(end_ + record.size(), data);
  end_ += record.size() + data.size();
}

void LogWriter::add(Note note, std::string_view data) {
  open();
  fault_point("undo-note");
  note.bytes = data.size();
  if (!is_all_zero(data)) note.data_checksum = checksum(data);
  append(note, note.data_checksum ? data : std::string_view());
  needs_sync_ = true;
}

void LogWriter::add_without_sync(const Note& note) {
  open();
  append(note, {});
}

void LogWriter::seal(Durable durable, bool even_if_empty) {
  if (even_if_empty) open();
  if (!file_) return;
  if (!std::exchange(needs_sync_, false) && !even_if_empty) durable = Durable::kNo;
  const std::string interval = folder();
  // No note may be found without the file that it speaks of.
  if (durable == Durable::kYes && !names_synced_) sync_folder(interval);
  fault_point("undo-seal");
  append({.kind = Kind::kSeal, .number = take_stamp(parent_path(interval))}, {});
  if (durable == Durable::kYes) {
    if (system_call(SYS_fdatasync, file_->fd()) < 0) fail_errno("cannot write {}", file_->path());
    if (!path_synced_) sync_folder(parent_path(interval));
    names_synced_ = path_synced_ = true;
    file_->write_at(0, log_prefix(end_).bytes());
  }
  sealed_end_ = end_;
  file_.reset();
  fault_point("undo-sealed");
}

void LogWriter::abandon_unsealed() {
  if (file_) arch::syscall(SYS_ftruncate, file_->fd(), sealed_end_);
  file_.reset();
}

Log Log::read(const std::string& path) {
  const File file = File::open_stored(path);
  Prefix head;
  file.read_at(0, &head, sizeof head);
  const std::uint64_t file_length = file.stamp().size;
  const bool head_is_good = is_all_zero(head.bytes()) || log_prefix(head.length).checksum == head.checksum;

  Log log{.path = path};
  std::vector<Entry> unsealed;
  std::uint64_t offset = sizeof head;
  std::uint64_t sealed_end = 0;
  while (std::optional<Entry> entry = read_entry(file, offset, file_length)) {
    if (offset > head.length && !read_data(file, *entry)) break;
    if (entry->note.kind != Kind::kSeal) {
      unsealed.push_back(std::move(*entry));
      continue;
    }
    for (Entry& sealed : std::exchange(unsealed, {})) {
      sealed.stamp = entry->note.number;
      if (sealed.note.kind == Kind::kContext) {
        log.context = control::decode<Context>(sealed.note.text);
      } else {
        log.entries.push_back(std::move(sealed));
      }
    }
    sealed_end = offset;
  }
  if (!head_is_good || sealed_end < head.length) fail("{} is damaged", path);
  return log;
}

std::string Log::data_of(const Entry& entry) const {
  std::optional<std::string> data = read_data(File::open(path, O_RDONLY), entry);
  if (!data) fail("{} is damaged", path);
  return std::move(*data);
}

}  // namespace belay::snapshot::rollback
