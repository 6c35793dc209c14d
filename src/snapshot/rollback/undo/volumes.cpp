#include "snapshot/rollback/undo/volumes.h"

#include <sys/file.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <charconv>

namespace belay::snapshot::rollback {
namespace {

// ext4, XFS, Btrfs, tmpfs, ramfs, overlayfs, ZFS and F2FS. Any other is taken to be the same on all hosts.
constexpr std::uint32_t kLocalFileSystems[] = {0xef53,     0x58465342, 0x9123683e, 0x01021994,
                                               0x858458f6, 0x794c7630, 0x2fc12fc1, 0xf2f52010};
constexpr std::string_view kNetworkMark = "network.";

using Status = struct statx;

std::string marks_of(const std::string& job_folder) { return undo_path(job_folder) + "/disks"; }

// The second is 0 before Linux 5.8.
std::pair<dev_t, std::uint64_t> mount_of(const Status& status) {
  return {makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_mnt_id};
}

std::optional<Status> folder_status(const std::string& path) {
  const std::optional<File> folder = File::try_open(path, O_PATH | O_DIRECTORY);
  return folder ? quick_status(folder->fd(), STATX_MNT_ID) : std::nullopt;
}

// Overlayfs gives files another device than their folders, so the walk starts from a folder.
std::string mount_point_of(int fd) {
  std::string path = name_of(fd);
  std::optional<Status> status;
  while (path.starts_with('/') && !(status = folder_status(path)) && path != "/") path = parent_path(path);
  for (; status && path != "/"; path = parent_path(path)) {
    const std::optional<Status> above = folder_status(parent_path(path));
    if (!above || mount_of(*above) != mount_of(*status)) break;
  }
  return path;
}

std::uint64_t disk_at(const std::string& mount_point) {
  const Status status = folder_status(mount_point).value_or(Status{});
  char boot[36] = {};
  if (const auto file = File::try_open("/proc/sys/kernel/random/boot_id", O_RDONLY))
    file->read_at(0, boot, sizeof boot);
  const std::string_view machine(boot, sizeof boot);
  return store::image::checksum(fmt::format("{} {} {}", machine, mount_of(status).first, status.stx_ino)) | 1;
}

}  // namespace

Volumes::Volumes(const std::string& job_folder, std::optional<int> rank) : marks_(marks_of(job_folder)), rank_(rank) {
  if (const auto status = status_of(undo_path(job_folder))) job_device_ = status->st_dev;
}

Volumes::Volume Volumes::examine(int fd, dev_t device) const {
  struct statfs system {};
  if (device == job_device_ || arch::syscall(SYS_fstatfs, fd, &system) != 0) return {};
  const auto type = static_cast<std::uint32_t>(system.f_type);
  const std::string mount_point = mount_point_of(fd);
  // Each host numbers its devices in its own way.
  const Volume volume =
      std::ranges::count(kLocalFileSystems, type) != 0 ? Volume{device, disk_at(mount_point)} : Volume{type};
  if (!rank_) return volume;
  const std::string mark = volume.disk != 0 ? fmt::format("{}.{}", volume.disk, *rank_)
                                            : fmt::format("{}{}", kNetworkMark, store::image::checksum(mount_point));
  store::image::make_folder(marks_);
  if (system_call(SYS_symlinkat, mount_point.c_str(), AT_FDCWD, join(marks_, mark).c_str()) < 0 && errno != EEXIST) {
    fail_errno("cannot write in {}", marks_);
  }
  return volume;
}

void Volumes::locate(int fd, Note& note) {
  const std::optional<Status> status = quick_status(fd, STATX_MNT_ID);
  if (!status) return;
  const auto mount = mount_of(*status);
  auto known = by_mount_.find(mount);
  if (known == by_mount_.end()) known = by_mount_.emplace(mount, examine(fd, mount.first)).first;
  note.key = {known->second.number, status->stx_ino};
  note.disk = known->second.disk;
  note.local = note.disk != 0;
}

FileKey Volumes::key_of(int fd) {
  Note note;
  locate(fd, note);
  return note.key;
}

Disks::Disks(const std::string& job_folder) : marks_(marks_of(job_folder)) {
  for (const std::string& name : names_in(marks_)) {
    if (name.starts_with(kNetworkMark)) network_mount_points_.push_back(link_target(join(marks_, name)));
    std::uint64_t disk = 0;
    int rank = 0;
    const char* const end = name.data() + name.size();
    const char* const dot = std::from_chars(name.data(), end, disk).ptr;
    if (disk == 0 || dot == end || std::from_chars(dot + 1, end, rank).ec != std::errc()) continue;
    if (const auto [entry, is_new] = mount_points_.try_emplace(disk); is_new) {
      entry->second = link_target(join(marks_, name));
      if (disk_at(entry->second) == disk) here_.insert(disk);
    }
    if (here_.contains(disk)) ranks_beside_.insert(rank);
  }
}

bool Disks::is_exported(const Note& note) const {
  const auto disk = mount_points_.find(note.disk);
  // A disk that is mounted inside a network's file system is no part of that.
  return disk != mount_points_.end() && std::ranges::any_of(network_mount_points_, [&](const std::string& network) {
           return is_under(note.path, network) && is_under(network, disk->second);
         });
}

std::vector<Fd> Disks::take_turn() const {
  std::vector<Fd> locks;
  for (const std::uint64_t disk : here_) {
    locks.push_back(File::open(join(marks_, fmt::format("{}", disk)), O_WRONLY | O_CREAT).take());
    while (arch::syscall(SYS_flock, locks.back().get(), LOCK_EX) == -EINTR) continue;
  }
  return locks;
}

}  // namespace belay::snapshot::rollback
