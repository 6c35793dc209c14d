#include <unistd.h>

#include "base/trust.h"
#include "snapshot/rollback/undo/apply.h"
#include "snapshot/rollback/undo/unseen.h"

namespace belay::snapshot::rollback {
namespace {

constexpr const char* kSubstituted = "another user has put something in its place, or in its folder's";

// A link of the user's own is never followed here, so it does not matter where it leads.
bool was_substituted(const std::string& path) {
  const std::optional<struct stat> status = status_of(path);
  if (status && S_ISLNK(status->st_mode) && status->st_uid == geteuid()) return was_substituted(parent_path(path));
  return status && is_substitute(path);
}

std::optional<std::string> fault_of_name(const Plan& plan, const std::string& path, const Plan::Source& source) {
  if (was_substituted(parent_path(path)) || was_substituted(path)) return kSubstituted;
  if (source.note().kind == Kind::kAbsent) return std::nullopt;
  if (const std::string parent = parent_path(path); !plan.names.contains(parent) && !is_folder(parent)) {
    return "its folder is gone";
  }
  if (source.note().kind != Kind::kKeptFile) return std::nullopt;
  const std::optional<struct stat> kept = status_of(source.kept_file());
  if (kept && (!source.note().copied || static_cast<std::uint64_t>(kept->st_size) == source.note().number)) {
    return std::nullopt;
  }
  return fmt::format("the copy that was kept of it, {}, is missing or cut", source.kept_file());
}

std::string read_as_restored(const Reader& file, const Plan::Content& content, Span span) {
  std::string bytes = file.read(span);
  for (const Plan::Part& part : content.parts) {
    const Span common = part.span.within(span);
    if (!common.empty()) bytes.replace(common.begin - span.begin, common.size(), part.source.read(common));
  }
  return bytes;
}

// Where the file that had this path at the checkpoint is now.
std::string present_path(const Plan& plan, const std::string& path) {
  const auto name = plan.names.find(path);
  return name != plan.names.end() && name->second.note().kind == Kind::kKeptFile ? name->second.kept_file() : path;
}

std::optional<std::string> fault_of_content(const Plan& plan, const std::string& path, const Plan::Content& content) {
  const std::string present = present_path(plan, path);
  const std::optional<struct stat> status = status_of(present);
  if (!status) return "something else has removed it since";
  if (was_substituted(path)) return kSubstituted;
  if (!S_ISREG(status->st_mode)) return "something else has replaced it since";
  if (!content.saved.gaps({static_cast<std::uint64_t>(status->st_size), content.length}).empty()) {
    return fmt::format("it had {} bytes then, and something else has cut it to {} or replaced it", content.length,
                       status->st_size);
  }
  try {
    for (const Plan::Part& part : content.parts) part.source.read(part.span);
  } catch (const Failure& failure) {
    return failure.what();
  }
  const File file = File::open(present, O_PATH);
  const Reader reader(file.fd());
  if (!content.fingerprint || !reader) return std::nullopt;
  const auto read = [&](Span span) { return read_as_restored(reader, content, span); };
  if (fingerprint(content.length, read) == content.fingerprint) return std::nullopt;
  return "something else has replaced or rewritten it since";
}

std::optional<std::string> fault_of_growth(const Plan& plan, const std::string& path, const Plan::Content& content) {
  const std::optional<struct stat> status = status_of(present_path(plan, path));
  const std::uint64_t growth = status ? Span{content.length, static_cast<std::uint64_t>(status->st_size)}.size() : 0;
  if (growth == 0 || content.growth == kEndOfAnyFile) return std::nullopt;
  if (content.shared) return "others have appended to it too, and their lines would be cut off with the job's";
  if (growth <= content.growth) return std::nullopt;
  return fmt::format("{} bytes have been appended to it since, and Belay saw the job append {}", growth,
                     content.growth == 0 ? "none" : fmt::format("at most {}", content.growth));
}

// The name under which the job has changed a file and then removed it, if the file lives on under one that is unknown.
const std::string* name_of_lost_family(const Plan& plan, const Plan::Family& family) {
  const auto is_copy = [&](const std::string& path) { return plan.comes_back_as_copy(path); };
  const bool is_lost = family.changed && !family.names.empty() && family.names.size() < family.links &&
                       std::ranges::all_of(family.names, is_copy);
  return is_lost ? &*family.names.begin() : nullptr;
}

}  // namespace

std::vector<std::string> check_plan(Plan& plan, const Request& request) {
  std::vector<std::string> lines;
  const auto give_up_on = [&](const std::string& path, const std::optional<std::string>& fault) {
    if (!fault) return false;
    if (!request.force) {
      fail(
          "{} cannot be rolled back to checkpoint {}: {}; put the job's own file back, or restart with --force or "
          "--exclude PATH to go on with it as it is",
          path, request.checkpoint, *fault);
    }
    lines.push_back(fmt::format("{} is not rolled back: {}", path, *fault));
    return true;
  };
  for (const auto& [path, fault] : find_unseen_changes(plan, request)) {
    give_up_on(path, fault);
    plan.contents.erase(path);
  }
  for (const auto& [key, family] : plan.families) {
    if (const std::string* path = name_of_lost_family(plan, family)) {
      give_up_on(fmt::format("a hard link of {}", *path),
                 "the job has changed the file and removed that name, and the job's folder could only keep a copy");
    }
  }
  std::erase_if(plan.names, [&](const auto& entry) {
    const bool lost = give_up_on(entry.first, fault_of_name(plan, entry.first, entry.second));
    if (lost) plan.contents.erase(entry.first);
    if (lost) plan.attributes.erase(entry.first);
    return lost;
  });
  std::erase_if(plan.attributes, [&](const auto& entry) {
    return !plan.contents.contains(entry.first) && was_substituted(entry.first) &&
           give_up_on(entry.first, kSubstituted);
  });
  std::erase_if(plan.contents, [&](auto& entry) {
    if (!give_up_on(entry.first, fault_of_content(plan, entry.first, entry.second))) {
      return give_up_on(entry.first, fault_of_growth(plan, entry.first, entry.second));
    }
    // A rank that had it open cannot be restored without it.
    if (path_exists(entry.first) || plan.names.contains(entry.first) || !is_folder(parent_path(entry.first)))
      return true;
    plan.to_create_empty.push_back({entry.first, entry.second.mode});
    return true;
  });
  return lines;
}

}  // namespace belay::snapshot::rollback
