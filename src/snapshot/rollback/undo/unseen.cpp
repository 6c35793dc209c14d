#include "snapshot/rollback/undo/unseen.h"

#include <deque>

namespace belay::snapshot::rollback {
namespace {

// Those of the folders below a working directory that are nearest to it. It may be the root of a whole file system.
constexpr std::size_t kMostNamesSearched = 100'000;

bool saw_writes(const Plan::Source& view) { return view.note().kind == Kind::kWritten; }

// The note of the length to cut it back to, if the file has only grown as far as can be told; else null.
const Note* before_growing(const std::string& path, const std::vector<Plan::Source>& views) {
  const Note& then =
      std::ranges::max_element(views, {}, [](const Plan::Source& view) { return view.note().number; })->note();
  const File file = File::open(path, O_PATH);
  const bool can_be_told =
      then.fingerprint && (then.number <= kFullyFingerprinted || std::ranges::any_of(views, saw_writes));
  return can_be_told && file.stamp().size > then.number && fingerprint_of(file.fd(), then.number) == then.fingerprint
             ? &then
             : nullptr;
}

bool has_changed(const std::string& path, const std::vector<Plan::Source>& views) {
  const std::optional<struct stat> status = status_of(path);
  if (!status || !S_ISREG(status->st_mode)) return false;
  const auto agrees = [&](const Plan::Source& view) {
    const Note& then = view.note();
    if (static_cast<std::uint64_t>(status->st_size) != then.number) return false;
    if (time_of(status->st_mtim) == then.modified) return true;
    if (!then.fingerprint || fingerprint_of(File::open(path, O_PATH).fd(), then.number) != then.fingerprint)
      return false;
    // The time alone may have been changed by a copy or by touch, so it counts only where no write was ever seen.
    return then.number <= kFullyFingerprinted || status->st_ino != then.key.inode ||
           std::ranges::any_of(views, saw_writes);
  };
  return std::ranges::none_of(views, agrees);
}

// Of all the spells at that time; empty if there is none.
std::string causes_at(const Plan& plan, Time time) {
  std::set<std::string_view> causes;
  for (const auto& [name, source] : plan.blind_spells) {
    const Note& spell = source.note();
    if (time >= static_cast<Time>(spell.number) && time <= spell.modified.value_or(time)) causes.insert(spell.text);
  }
  std::string text;
  for (const std::string_view cause : causes) text.append(text.empty() ? "" : ", and ").append(cause);
  return text;
}

bool is_accounted_for(const Plan& plan, const std::string& path) {
  const auto content = plan.contents.find(path);
  return (content != plan.contents.end() && content->second.growth != 0) || plan.names.contains(path) ||
         plan.context.excludes(path) || plan.context.settings.launcher_output.contains(path);
}

// The working directories with all that is below them, and the other folders that the job is known to write in.
void search_blind_spells(const Plan& plan, std::map<std::string, std::string>& found) {
  std::set<std::string, std::less<>> directories;
  for (const auto& [name, source] : plan.blind_spells) directories.insert(source.note().path);
  auto queued = directories;
  for (const auto& [path, source] : plan.names) queued.insert(parent_path(path));
  for (const auto& [path, content] : plan.contents) queued.insert(parent_path(path));
  std::size_t searched = 0;
  for (std::deque folders(queued.begin(), queued.end()); !folders.empty(); folders.pop_front()) {
    const std::string folder = folders.front();
    if (folder == plan.context.folder || has_path_or_ancestor(plan.names, folder)) continue;
    for (const std::string& name : names_in(folder)) {
      const std::string path = join(folder, name);
      const std::optional<struct stat> status = status_of(path);
      if (++searched > kMostNamesSearched) return;
      if (!status || is_accounted_for(plan, path) || path == plan.context.folder) continue;
      if (S_ISDIR(status->st_mode) && has_path_or_ancestor(directories, path) && queued.insert(path).second) {
        folders.push_back(path);
      }
      const std::string causes = S_ISREG(status->st_mode) ? causes_at(plan, time_of(status->st_mtim)) : "";
      if (!causes.empty()) found[path] = "it has changed while Belay could not follow the job, because " + causes;
    }
  }
}

}  // namespace

std::map<std::string, std::string> find_unseen_changes(Plan& plan, const Request& request) {
  std::map<std::string, std::string> found;
  if (!plan.blind_spells.empty()) search_blind_spells(plan, found);
  for (const auto& [path, views] : plan.suspects) {
    if (!has_changed(path, views)) continue;
    if (const Note* then = request.others_go_on ? nullptr : before_growing(path, views)) {
      plan.contents[path] = {.length = then->number,
                             .mode = status_of(path).value().st_mode,
                             .modified = then->modified,
                             .growth = kEndOfAnyFile};
      continue;
    }
    found[path] =
        "the job had it open for writing, and it has changed by means that Belay cannot see, such as another "
        "process or code that was made while the job ran";
  }
  if (request.others_go_on && !found.empty()) {
    throw SharedFile(fmt::format("another rank may have written {}", found.begin()->first));
  }
  return found;
}

}  // namespace belay::snapshot::rollback
