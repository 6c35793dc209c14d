#include "snapshot/rollback/undo/taken.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/fault_point.h"
#include "base/path.h"

namespace belay::snapshot::rollback {
namespace {

void copy_tree(const std::string& from, const std::string& to) {
  const std::optional<struct stat> status = status_of(from);
  if (!status) fail_errno("cannot examine {}", from);
  if (S_ISDIR(status->st_mode)) {
    make_private_folder(to);
    for (const std::string& name : list_folder(from)) copy_tree(join(from, name), join(to, name));
    sync_path(to);
  } else if (S_ISLNK(status->st_mode)) {
    if (symlink(link_target(from).c_str(), to.c_str()) != 0) fail_errno("cannot create {}", to);
  } else if (S_ISREG(status->st_mode)) {
    const File file = File::open(from, O_RDONLY);
    copy_to_new_file(Reader(file.fd()), Span::of(0, status->st_size), to, status->st_mode);
  }
}

}  // namespace

std::string Taken::place_for(std::string_view part, const std::string& path) {
  if (folder_.empty()) {
    const std::string all = join(job_folder_, "taken");
    int number = 0;
    for (const std::string& name : list_folder(all)) number = std::max(number, std::atoi(name.c_str()));
    // Other hosts may be rolling back their own disks.
    while (!make_private_folder(folder_ = join(all, std::to_string(++number)))) continue;
  }
  std::string place = join(folder_, part) + path;
  make_private_folder(parent_path(place));
  for (std::string folder = place; folder != job_folder_;) unsynced_folders_.insert(folder = parent_path(folder));
  return place;
}

void Taken::take(const std::string& path) {
  fault_point("rollback-take");
  const std::string place = place_for("removed", path);
  if (std::rename(path.c_str(), place.c_str()) == 0) return;
  if (errno != EXDEV) fail_errno("cannot move {} to {}", path, place);
  copy_tree(path, place);
  sync();
  remove_tree(path);
  if (status_of(path)) fail("cannot remove {}, which is newer than the checkpoint", path);
}

void Taken::copy_range(const std::string& path, const Reader& file, Span span, bool is_whole_file) {
  fault_point("rollback-keep");
  std::string place = place_for("changed", path);
  if (!is_whole_file) place += fmt::format(".from-{}", span.begin);
  copy_to_new_file(file, span, place, S_IRUSR | S_IWUSR);
}

void Taken::sync() {
  for (const std::string& folder : std::exchange(unsynced_folders_, {})) sync_path(folder);
}

}  // namespace belay::snapshot::rollback
