#include "runtime/daemon/host.h"

#include <unistd.h>

#include <csignal>

#include "base/error.h"
#include "control/rank_link.h"
#include "runtime/daemon/binding.h"
#include "runtime/daemon/rank_commands.h"
#include "runtime/launch/host_check.h"
#include "store/folder.h"

namespace belay::runtime {
namespace {

// Numbers the hosts that have ranks from 0, in the order of their first ranks.
std::vector<int> number_hosts(const launch::Placement& placement) {
  std::map<int, int> numbers;
  std::vector<int> hosts;
  hosts.reserve(placement.size());
  for (const int daemon : placement) hosts.push_back(numbers.try_emplace(daemon, numbers.size()).first->second);
  return hosts;
}

}  // namespace

LocalHost::LocalHost(io::Loop& loop, int self, std::string name, Branch& branch)
    : loop_(loop),
      self_(self),
      name_(std::move(name)),
      branch_(branch),
      crew_(self, name_, *this),
      world_(loop, *this),
      exits_(loop, SIGCHLD,
             [this] {
               for (auto& entry : processes_) entry.second->reap();
             }),
      doorway_(loop, "belay-daemon-", [this](Fd socket, int pid) { admit(std::move(socket), pid); }),
      worker_(loop) {}

void LocalHost::obey(const Order& order) {
  const Overloaded cases{
      [&](const task::Prepare& prepare) {
        prepare_ = prepare;
        answer(order.round, {.pids = {{self_, getpid()}}});
      },
      [&](const task::Check& task) { check(order.round, task); },
      [&](const task::Start& task) { start(order, task); },
      [&](const task::Gather& gather) { ranks_.empty() ? answer(order.round, {}) : world_.gather(order.round, gather); },
      [&](const task::Query& query) { answer(order.round, {.error = "no daemon answers " + query.topic}); },
      [&](const auto&) { crew_.obey(order); },
  };
  std::visit(cases, order.task);
}

void LocalHost::check(Round round, const task::Check& check) {
  auto result = std::make_shared<Answer>();
  const auto work = [result, prepare = prepare_, check, self = self_, name = name_] {
    *result = check_host(prepare, check, ranks_of(self, check.placement), name);
  };
  // Only on one of many hosts would a slow file system be taken for a dead daemon.
  if (prepare_.many_hosts) return worker_.submit(work, [=, this](const std::string&) { answer(round, *result); });
  work();
  answer(round, *result);
}

void LocalHost::start(const Order& order, const task::Start& start) {
  hosts_ = number_hosts(start.placement);
  ranks_ = ranks_of(self_, start.placement);
  if (order.ranks.empty()) segments_.clear();
  crew_.obey(order);
  commands_.clear();
}

void LocalHost::hold_folder() {
  if (!folder_hold_ && store::is_job_folder(prepare_.folder)) folder_hold_ = store::hold_folder(prepare_.folder);
}

int LocalHost::spawn(int rank, const task::Start& start) {
  if (commands_.empty()) {
    hold_folder();
    commands_ = rank_commands(prepare_, start, self_, doorway_.name());
  }
  RankProcess::Events events{
      .output = [this, rank](Stream stream, std::string bytes) { notify(notice::Output{rank, stream, std::move(bytes)}); },
      .input_taken = [this](std::uint64_t offset) { notify(notice::InputTaken{offset}); },
      .leaving = [this, rank] { return crew_.leaving(rank); },
      .ended = [this, rank](const Death& death) { crew_.ended(rank, death); },
  };
  processes_.erase(rank);
  auto process = std::make_unique<RankProcess>(loop_, commands_.at(rank), start.input_offset, std::move(events));
  process->throttle(throttled_);
  return processes_.emplace(rank, std::move(process)).first->second->child();
}

void LocalHost::attach(int rank, const task::Attach& attach) {
  control::Attach message{.epoch = attach.epoch, .hosts = hosts_, .shared_memory = attach.shared_memory};
  message.crowded = ranks_.size() > allowed_cpus().size();
  message.any_crowded = attach.any_crowded;
  message.program = prepare_.job.program_of(rank);
  message.folder = prepare_.folder;
  if (attach.mpi.empty()) return processes_.at(rank)->send(message);

  if (!world_.is_open()) {
    const std::vector<std::string> environment = clean_environment(prepare_.job);
    world_.open({.name = fmt::format("{}e{}", prepare_.name, attach.epoch),
                 .hosts = hosts_,
                 .host = hosts_.at(rank),
                 .library = pmi::find_library(attach.mpi, environment),
                 .environment = environment,
                 .helpers = install_prefix() + "/libexec/belay"},
                name_);
  }
  pmi::World::Seat seat = world_.seat(rank);
  message.backend = std::move(seat.backend);
  processes_.at(rank)->send(message, std::move(seat.pmi));
}

control::Save LocalHost::plan_image(int rank, const task::Save& save, CheckpointId base) {
  if (save.folder != prepare_.folder || save.folder_mark != prepare_.folder_mark) {
    if (!save.folder_mark.empty()) launch::check_folder(save.folder, save.folder_mark);
    prepare_.folder = save.folder;
    prepare_.folder_mark = save.folder_mark;
  }
  hold_folder();
  return {.checkpoint = save.checkpoint,
          .image = store::image_path(save.folder, save.checkpoint, rank),
          .base = base == kNoCheckpoint ? "" : store::image_path(save.folder, base, rank),
          .objects = store::objects_path(save.folder),
          .stopping = save.stopping};
}

void LocalHost::input(const Input& input) {
  const auto found = processes_.find(prepare_.job.options.input_rank);
  if (found != processes_.end()) found->second->input(input);
}

void LocalHost::notify(News news) {
  branch_.notify(std::move(news));
  throttle();
}

void LocalHost::throttle() {
  if (std::exchange(throttled_, branch_.congested()) == branch_.congested()) return;
  for (auto& entry : processes_) entry.second->throttle(throttled_);
}

void LocalHost::signal_all(int number) {
  for (auto& entry : processes_) entry.second->signal(number);
}

void LocalHost::admit(Fd socket, int pid) {
  auto visitor = std::make_shared<Visitor>(Visitor{.pid = pid});
  const auto frame = [this, visitor](std::string_view bytes) {
    const control::FromRank message = control::decode_from_rank(bytes);
    visitor->rank ? crew_.hear(*visitor->rank, message) : greet(*visitor, message);
  };
  const auto closed = [this, visitor] {
    visitor->rank ? processes_.at(*visitor->rank)->link_closed() : void(visitors_.erase(visitor.get()));
  };
  visitors_[visitor.get()] = std::make_unique<io::Link>(loop_, std::move(socket), io::Link::Events{frame, closed});
}

void LocalHost::greet(Visitor& visitor, const control::FromRank& message) {
  std::unique_ptr<io::Link> link = std::move(visitors_.extract(&visitor).mapped());
  if (const auto* request = std::get_if<control::ShareMemory>(&message)) {
    try {
      link->send(control::encode_message(control::SharedMemory{}), segments_.share(*request));
    } catch (const Failure& failure) {
      link->send(control::encode_message(control::SharedMemory{failure.what()}));
    }
    return;
  }
  const auto* hello = std::get_if<control::Hello>(&message);
  if (!hello) return;
  if (hello->protocol > control::kRankProtocol) {
    return notify(notice::Fatal{fmt::format("rank {} on {} has a newer Belay in it than this one; use that to run it",
                                            hello->rank, name_)});
  }
  if (!crew_.expects(hello->rank)) {
    if (crew_.killed(hello->rank)) return;
    return notify(notice::Fatal{fmt::format(
        "a second process of rank {} on {} has called MPI_Init; give each MPI program a `belay run` of its own",
        hello->rank, name_)});
  }
  visitor.rank = hello->rank;
  processes_.at(hello->rank)->connect(std::move(link), visitor.pid);
  crew_.joined(hello->rank, visitor.pid);
}

}  // namespace belay::runtime
