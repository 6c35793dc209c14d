#include "snapshot/rollback/restore.h"

#include <unistd.h>

#include "base/fault_point.h"
#include "base/input_file.h"
#include "control/codec.h"
#include "snapshot/rollback/undo/apply.h"
#include "snapshot/rollback/undo/volumes.h"

namespace belay::snapshot::rollback {
namespace {

std::string resolved_path(const std::string& path) {
  try {
    return absolute_path(path);
  } catch (const Failure&) {
    return path;
  }
}

// Notes hold canonical paths, so the patterns must be canonical too.
Settings canonical_settings(const Settings& given) {
  Settings settings{.directory = resolved_path(given.directory), .follower = given.follower};
  for (const std::string& pattern : given.exclude) {
    if (pattern.empty()) continue;
    const std::string whole = pattern.starts_with('/') ? pattern : join(settings.directory, pattern);
    if (pattern.find('/') == std::string::npos) settings.exclude.push_back(pattern);
    settings.exclude.push_back(resolved_path(whole));
  }
  return settings;
}

std::set<std::string> launcher_output(const std::string& stored_settings) {
  std::set<std::string> paths;
  try {
    paths = control::decode<Settings>(stored_settings).launcher_output;
  } catch (const Failure&) {
    paths.clear();  // there are no settings yet, or damaged ones that are about to be replaced
  }
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (is_regular_file(stream)) paths.insert(name_of(stream));
  }
  return paths;
}

// The clock is never synced, so a crash may have set it back.
void advance_clock(const std::string& job_folder, std::uint64_t last_stamp) {
  const File clock = File::open(undo_path(job_folder) + "/clock", O_WRONLY);
  if (clock.stamp().size < last_stamp) clock.write_at(last_stamp - 1, std::string(1, '\0'));
}

}  // namespace

void prepare(const std::string& folder, const Settings& settings) {
  const std::string undo = undo_path(folder);
  const std::string path = undo + "/settings";
  const std::string stored = path_exists(path) ? read_stored_file(path, control::kMaxEncodedBytes) : "";
  Settings wanted = canonical_settings(settings);
  wanted.launcher_output = launcher_output(stored);
  const std::string encoded = control::encode(wanted);
  if (path_exists(undo + "/clock") && stored == encoded) return;
  make_private_folder(undo);
  Fd::open(undo + "/clock", O_WRONLY | O_CREAT);
  replace_file(path, encoded, Durable::kYes);
  sync_path(folder);
}

void check_files(const Request& request) {
  Plan plan = Plan::read(request);
  check_plan(plan, request);
}

std::vector<std::string> roll_back(const Request& request) {
  const std::vector<Fd> turn = Disks(request.folder).take_turn();
  Plan plan = Plan::read(request);
  std::vector<std::string> lines = check_plan(plan, request);
  advance_clock(request.folder, plan.last_stamp);
  for (std::string& line : apply_plan(plan, request)) lines.push_back(std::move(line));
  return lines;
}

void prune(const std::string& folder, const std::set<std::uint64_t>& kept) {
  const std::vector<IntervalName> intervals = list_intervals(folder);
  std::map<int, std::uint64_t> needed_from;  // by rank
  std::uint64_t earliest = UINT64_MAX;
  for (const std::uint64_t checkpoint : kept) {
    for (const auto& [rank, stamp] : beginnings(intervals, checkpoint)) {
      std::uint64_t& from = needed_from.try_emplace(rank, stamp).first->second;
      earliest = std::min(earliest, from = std::min(from, stamp));
    }
  }
  if (needed_from.empty()) return;  // the newest intervals may be in use
  for (const IntervalName& interval : intervals) {
    if (interval.stamp >= (needed_from.contains(interval.rank) ? needed_from[interval.rank] : earliest)) continue;
    fault_point("undo-prune");
    remove_tree(join(undo_path(folder), interval.text()));
  }
  // Only the clock's length matters.
  const File clock = File::open(undo_path(folder) + "/clock", O_WRONLY);
  fallocate(clock.fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(earliest & ~0xfffUL));
}

}  // namespace belay::snapshot::rollback
