#include "snapshot/rollback/undo/plan.h"

#include <algorithm>

#include "snapshot/rollback/undo/volumes.h"

namespace belay::snapshot::rollback {
namespace {

bool has_rank(const std::vector<int>& ranks, int rank) { return std::ranges::binary_search(ranks, rank); }

// Follows the job's folder or its working directory, whichever held the path more closely.
std::string moved_path(const std::string& path, const Context& then, const Context& now) {
  std::pair<std::string_view, std::string_view> best;
  for (const auto& move :
       {std::pair<std::string_view, std::string_view>{then.settings.directory, now.settings.directory},
        {then.folder, now.folder}}) {
    if (move.first.size() > std::max<std::size_t>(best.first.size(), 1) && is_under(path, move.first)) best = move;
  }
  return std::string(best.second).append(path, best.first.size());
}

// Reads the logs of an interval, with their paths as they are now.
void read_interval(const Request& request, const Context& now, const IntervalName& name, std::deque<Log>& logs) {
  const std::string folder = join(undo_path(request.folder), name.text());
  for (const std::string& file : names_in(folder)) {
    if (!is_log_name(file)) continue;
    try {
      Log log = Log::read(join(folder, file));
      if (!log.context) continue;
      for (Entry& entry : log.entries) entry.note.path = moved_path(entry.note.path, *log.context, now);
      logs.push_back(std::move(log));
    } catch (const Failure& failure) {
      if (!request.force) fail("{}, so the files cannot be rolled back; --force goes on without it", failure.what());
    }
  }
}

// Goes through the notes in the order of their stamps, and keeps the first on each name and each byte.
class Planner {
 public:
  explicit Planner(Plan& plan) : plan_(plan), volumes_(plan.context.folder) {}

  void take(const Plan::Source& source) {
    const Note& note = source.note();
    switch (note.kind) {
      case Kind::kLength:
      case Kind::kBytes:
      case Kind::kAttributes: return take_change(source);
      case Kind::kWritten:
      case Kind::kSuspect:
        if (auto& views = plan_.suspects[note.path]; views.empty() || source.log->is_first) views.push_back(source);
        return;
      case Kind::kBlind:
        if (!plan_.context.excludes(note.program))
          plan_.blind_spells.insert_or_assign({source.log, note.number}, source);
        return;
      default: return take_name(source);
    }
  }

  void finish() {
    // A batch script may add to the job's own log between two runs. The job must find it as it was.
    for (auto& [path, content] : plan_.contents) {
      const bool is_a_list = content.shared && !plan_.context.settings.launcher_output.contains(path);
      if (content.held && !is_a_list) content.growth = kEndOfAnyFile;
    }
    std::erase_if(plan_.suspects, [&](const auto& entry) {
      const auto content = plan_.contents.find(entry.first);
      const auto family = plan_.families.find(entry.second.front().note().key);
      return has_path_or_ancestor(plan_.names, entry.first) ||
             (content != plan_.contents.end() && content->second.growth != 0) ||
             (family != plan_.families.end() && family->second.changed);
    });
  }

 private:
  bool has_old_name(const Note& note) const {
    return !note.path.empty() && !has_path_or_ancestor(plan_.names, note.path);
  }

  // The mode is in notes of other kinds too.
  void take_attributes(const std::string& home, const Note& note) {
    const std::uint32_t mode = modes_.emplace(home, note.mode).first->second;
    if (note.attributes) plan_.attributes.emplace(home, Plan::Access{mode, *note.attributes});
  }

  void take_name(const Plan::Source& source) {
    const Note& note = source.note();
    if (!has_old_name(note)) return;
    if (note.kind == Kind::kKeptFile) {
      count_links(note);
      follow_kept_file(source);
    }
    take_attributes(note.path, note);
    plan_.names.emplace(note.path, source);
  }

  void take_change(const Plan::Source& source) {
    const Note& note = source.note();
    if (note.kind == Kind::kAttributes && !S_ISREG(note.mode)) {
      if (has_old_name(note)) take_attributes(note.path, note);
      return;
    }
    count_links(note);
    if (const std::string* home = home_of(note)) take_state(*home, source);
    if (note.other_names || note.path.empty()) history_[note.key].push_back(source);
  }

  void count_links(const Note& note) {
    const bool is_first = seen_.insert(note.key).second;
    if (is_first && (note.links > 1 || note.path.empty())) plan_.families[note.key].links = note.links;
    const auto family = plan_.families.find(note.key);
    if (family == plan_.families.end()) return;
    if (has_old_name(note)) family->second.names.insert(note.path);
    family->second.changed |= note.kind != Kind::kKeptFile && (note.growth != 0 || note.held);
  }

  // The path that the file had at the checkpoint; null if it is newer.
  const std::string* home_of(const Note& note) {
    const auto known = homes_.find(note.key);
    if (!has_old_name(note) || (known != homes_.end() && note.other_names)) {
      return known == homes_.end() ? nullptr : &known->second;
    }
    if (known == homes_.end()) catch_up(note);
    return &(homes_[note.key] = note.path);
  }

  // A file turns up under one more of its old names.
  void catch_up(const Note& note) {
    const auto earlier = history_.find(note.key);
    if (earlier == history_.end()) return;
    for (const Plan::Source& source : earlier->second) take_state(note.path, source);
  }

  void follow_kept_file(const Plan::Source& source) {
    const Note& note = source.note();
    const std::string home = *home_of(note);
    if (note.copied) {
      // The copy parts from the file, which lives on under its other names, or frees its number for a new file.
      if (home == note.path) homes_.erase(note.key);
      if (home != note.path) catch_up(note);
      if (!note.other_names) history_.erase(note.key);
    } else if (const auto kept = File::try_open(source.kept_file(), O_PATH)) {
      homes_[volumes_.key_of(kept->fd())] = home;  // the job's folder may itself have been copied
    }
  }

  void take_state(const std::string& home, const Plan::Source& source) {
    const Note& note = source.note();
    if (note.kind != Kind::kBytes) take_attributes(home, note);
    if (note.kind == Kind::kAttributes) return;
    const auto [entry, is_first] = plan_.contents.try_emplace(home);
    Plan::Content& content = entry->second;
    if (note.kind == Kind::kBytes) {
      const Span span = Span::of(note.number, note.bytes).within({0, content.length});
      for (const Span gap : content.saved.gaps(span)) content.parts.push_back({gap, source});
      content.saved.add(span);
      return;
    }
    if (is_first) {
      content = {
          .length = note.number, .mode = modes_.at(home), .fingerprint = note.fingerprint, .modified = note.modified};
    }
    content.held |= note.held;
    // From the writer's own first look, since an earlier restart may have been told to leave the file alone.
    if (Span{note.number, note.grown_to}.size() > content.growth) content.shared = true;
    content.growth = Span::of(content.growth, note.growth).end;
    if (!note.fingerprint) content.fingerprint.reset();
    content.mapped |= note.mapped;
  }

  Plan& plan_;
  Volumes volumes_;
  std::set<FileKey> seen_;
  std::map<std::string, std::uint32_t> modes_;
  std::map<FileKey, std::string> homes_;
  std::map<FileKey, std::vector<Plan::Source>> history_;  // of files that may have several names
};

// A rank notes a file once in each of its own intervals, so all of another's logs count, however old.
void refuse_shared_files(const Request& request, Plan& plan, const std::vector<IntervalName>& intervals) {
  std::set<std::string, std::less<>> ours;
  for (const auto& [path, source] : plan.names) ours.insert(path);
  for (const auto& [path, content] : plan.contents) ours.insert(path);
  if (ours.empty() && plan.attributes.empty() && plan.suspects.empty()) return;
  for (const IntervalName& interval : intervals) {
    if (has_rank(request.ranks, interval.rank) || interval.label == kUndoneLabel) continue;
    std::deque<Log> logs;
    read_interval(request, plan.context, interval, logs);
    for (const Log& log : logs) {
      for (const Entry& entry : log.entries) {
        const Note& note = entry.note;
        if (note.kind > Kind::kAttributes) continue;
        plan.suspects.erase(note.path);
        // Writing in a folder that another rank once made is no conflict.
        if (!has_path_or_ancestor(ours, note.path) && !plan.attributes.contains(note.path)) continue;
        throw SharedFile(fmt::format("rank {} has written {} too", interval.rank, note.path));
      }
    }
  }
}

void refuse_missing_logs(const Request& request, const std::map<int, std::uint64_t>& begun, const Plan& plan) {
  std::set<std::string_view> whole;
  for (const Log& log : plan.logs) whole.insert(log.path);
  for (const int rank : request.leads ? request.ranks : request.ranks_here) {
    const IntervalName first{rank, begun.contains(rank) ? begun.at(rank) : 0, std::to_string(request.checkpoint)};
    if (whole.contains(join(join(undo_path(request.folder), first.text()), kMainLog))) continue;
    fail(
        "the log of what rank {} did to its files after checkpoint {} is missing from {}, or is damaged; --force goes "
        "on with those files as they are",
        rank, request.checkpoint, undo_path(request.folder));
  }
}

}  // namespace

std::vector<IntervalName> list_intervals(const std::string& job_folder) {
  std::vector<IntervalName> intervals;
  for (const std::string& name : names_in(undo_path(job_folder))) {
    if (auto interval = IntervalName::parse(name)) intervals.push_back(std::move(*interval));
  }
  std::ranges::sort(intervals, {}, &IntervalName::stamp);
  return intervals;
}

std::map<int, std::uint64_t> beginnings(const std::vector<IntervalName>& intervals, std::uint64_t checkpoint) {
  const std::string label = std::to_string(checkpoint);
  std::map<int, std::uint64_t> stamps;
  for (const IntervalName& interval : intervals) {
    if (interval.label == label) stamps[interval.rank] = interval.stamp;
  }
  return stamps;
}

bool Plan::comes_back_as_copy(const std::string& path) const {
  const auto name = names.find(path);
  return name != names.end() && name->second.note().copied;
}

Plan Plan::read(const Request& request) {
  Plan plan{.context = Context::of_job(request.folder)};
  const std::vector<IntervalName> intervals = list_intervals(request.folder);
  const std::map<int, std::uint64_t> begun = beginnings(intervals, request.checkpoint);
  const Disks disks(request.folder);
  std::vector<Source> sources;
  for (const IntervalName& interval : intervals) {
    plan.last_stamp = std::max(plan.last_stamp, interval.stamp);
    const auto first = begun.find(interval.rank);
    if (first == begun.end() || interval.stamp < first->second || !has_rank(request.ranks, interval.rank)) continue;
    const bool undone = interval.label == kUndoneLabel;
    plan.has_later_checkpoint |= interval.stamp > first->second && !undone && interval.label != kRestoredLabel;
    const bool here = has_rank(request.ranks_here, interval.rank);
    // A roll-back is logged under one rank, though it concerns many, and a rank's own notes cover all that it changed.
    if ((!here && !request.leads && !disks.is_beside(interval.rank)) || (undone && request.others_go_on)) continue;
    const std::size_t first_log = plan.logs.size();
    read_interval(request, plan.context, interval, plan.logs);
    for (std::size_t i = first_log; i < plan.logs.size(); ++i) {
      plan.logs[i].is_first = interval.stamp == first->second;
      for (const Entry& entry : plan.logs[i].entries) {
        plan.last_stamp = std::max(plan.last_stamp, entry.stamp);
        const Note& note = entry.note;
        const bool is_ours = note.local && !disks.is_exported(note) ? here || disks.is_here(note) : request.leads;
        if (is_ours) sources.push_back({&plan.logs[i], &entry});
      }
    }
  }
  if (!request.force) refuse_missing_logs(request, begun, plan);

  std::ranges::stable_sort(sources, {}, [](const Source& source) { return source.entry->stamp; });
  Planner planner(plan);
  for (const Source& source : sources) planner.take(source);
  planner.finish();
  const auto is_excluded = [&](const auto& entry) { return plan.context.excludes(entry.first); };
  std::erase_if(plan.names, is_excluded);
  std::erase_if(plan.contents, is_excluded);
  std::erase_if(plan.attributes, is_excluded);
  std::erase_if(plan.suspects, is_excluded);
  if (request.others_go_on) refuse_shared_files(request, plan, intervals);
  return plan;
}

}  // namespace belay::snapshot::rollback
