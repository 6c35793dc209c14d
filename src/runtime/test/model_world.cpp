#include "runtime/test/simulation.h"

namespace belay::runtime::simulation {

World::World(const Scenario& given)
    : scenario(given),
      random(given.seed),
      links(*this, launch::kCoordinator),
      hosts(given.hosts),
      processes(given.ranks),
      lines(given.ranks),
      shown(given.ranks) {
  state.options = {.every_ms = scenario.every_ms, .recovery = scenario.recovery};
  if (scenario.staged) state.options.local_folder = "/local";
  for (int host = 0; host < scenario.hosts; ++host) state.hosts.push_back({"host" + std::to_string(host), 2});
  state.placement = launch::place(state.hosts, scenario.ranks);
  state.groups = form_groups(scenario.recovery, state.placement);
  state.ranks.resize(scenario.ranks);

  const auto lost = [this](int daemon, const std::string& cause, const std::vector<int>& orphans) {
    check(!hosts[daemon]->alive, "a living host was expelled");
    for (const int orphan : orphans) {
      at(now_ + std::chrono::milliseconds(20), [this, orphan] {
        if (!hosts[orphan]->alive) root->expel(orphan, "not heard from");
      });
    }
    supervisor->host_lost(daemon, cause);
  };
  root = std::make_unique<Root>(launch::Tree(state.hosts, scenario.fanout), links,
                                Root::Ports{[this](const News& news) { hear(news); }, lost});
  start_children(root->tree(), launch::kCoordinator, {});
  supervisor = std::make_unique<Supervisor>(state, *root, *this);
  supervisor->start({}, {});
}

void World::start_children(const launch::Tree& tree, int parent, Duration time) {
  for (const int child : tree.children(parent)) {
    const launch::Tree subtree = tree.subtree(child);
    const Duration linked = time + (scenario.steady ? kHop : delay(500));
    hosts[child] = std::make_unique<ModelHost>(*this, child, subtree, kUnlinked);
    at(linked,
       [this, parent, child] { (parent == launch::kCoordinator ? links : hosts[parent]->links).connect(child); });
    start_children(subtree, child, linked);
  }
}

void World::at(Duration time, Action action) { future_.push({time, ++happenings_, std::move(action)}); }

void World::run(const std::function<bool()>& done) {
  while (!ending && !future_.empty() && now_ < std::chrono::hours(1) && violations.empty() && !done()) {
    const Happening next = future_.top();
    future_.pop();
    now_ = next.time;
    next.action();
  }
}

Duration World::delay(int most_microseconds) {
  // Mostly short, so that a long one is overtaken by much else.
  return Duration(scenario.steady ? 0 : random() % (chance(0.1) ? 10 * most_microseconds : most_microseconds));
}

void World::transmit(Duration& last, Action arrival) {
  last = std::max(last, now_ + (scenario.steady ? kHop : delay(200)));
  at(last, std::move(arrival));
}

void World::check(bool rule, const char* breach) {
  if (!rule) violations += std::string(breach) + "\n";
}

void World::kill_rank(int rank) {
  ModelHost& host = *hosts[state.placement[rank]];
  if (host.alive && host.ranks.contains(rank)) host.kill(rank);
}

void World::kill_host(int daemon) {
  ModelHost& host = *hosts[daemon];
  if (!std::exchange(host.alive, false)) return;
  for (auto& entry : host.ranks) entry.second->state = ModelRank::State::kDead;
  // Some of what it had sent still arrives.
  at(now_ + delay(200), [this, &host, daemon] {
    ++host.link;
    const int parent = std::exchange(host.parent, kUnlinked);
    if (parent == launch::kCoordinator) root->expel(daemon, "died");
    if (parent >= 0 && hosts[parent]->alive) hosts[parent]->branch.child_lost(daemon, "died");
  });
  for (int child = 0; child < std::ssize(hosts); ++child) {
    if (hosts[child]->parent != daemon) continue;
    at(now_ + delay(200), [this, child] {
      ++hosts[child]->link;
      hosts[child]->parent = kUnlinked;
      rejoin(child, 10);
    });
  }
}

void World::rejoin(int daemon, int attempts) {
  if (!hosts[daemon]->alive) return;
  const int parent = root->tree().node(daemon).parent;
  if (parent == launch::kCoordinator) {
    links.connect(daemon);
    return hosts[daemon]->events.on_new_logger();
  }
  if (attempts == 0) root->expel(parent, "its children cannot reach it");
  at(now_ + delay(300), [=, this] { rejoin(daemon, attempts - 1); });
}

void World::hear(const News& news) {
  const auto* output = std::get_if<notice::Output>(&news);
  if (!output) return supervisor->hear(news);
  const std::size_t line = lines[output->rank]++;
  const std::size_t blank = output->bytes.find(' ');
  const std::uint64_t choice = std::stoull(output->bytes.substr(blank));
  std::vector<std::uint64_t>& choices = shown[output->rank];
  check(std::stoul(output->bytes) == line, "a line was lost or came twice");
  if (line == choices.size()) choices.push_back(choice);
  check(choices.at(line) == choice, "a printed line depended on an event that was lost");
}

Services::Alarm World::set_alarm(Duration delay, Action action) {
  const Alarm alarm = ++happenings_;
  alarms_.insert(alarm);
  at(now_ + delay, [this, alarm, action = std::move(action)] {
    if (alarms_.erase(alarm) != 0) action();
  });
  return alarm;
}

void World::mark_streams(const Ranks& ranks, std::uint64_t /*input_offset*/) {
  marks_.clear();
  for (int rank = 0; rank < scenario.ranks; ++rank) {
    if (!includes(ranks, rank)) continue;
    marks_[rank] = lines[rank];
    const auto process = processes[rank].lock();
    check(!process || process->state != ModelRank::State::kRunning, "a rank ran while its fellows were saved");
  }
}

void World::commit(Capture capture, Done done) {
  check(images[capture.id] == marks_, "a checkpoint lacks an image, or its output offsets are not those of its images");
  at(now_ + delay(1000), [this, capture = std::move(capture), done = std::move(done)] {
    if (chance(scenario.refusals)) return done("the disk is full");
    committed.insert(capture.id);
    if (capture.ranks.empty()) anchor_ = capture.id;
    for (const auto& entry : images[capture.id]) newest_image_[entry.first] = capture.id;
    done("");
  });
}

void World::prune(Action then) {
  std::set<CheckpointId> kept{anchor_};
  for (const auto& entry : newest_image_) kept.insert(entry.second);
  std::erase_if(committed, [&](CheckpointId id) { return !kept.contains(id); });
  at(now_ + delay(500), std::move(then));
}

Rewound World::rewind(const Sources& sources) {
  const bool whole = sources.begin()->second.empty();
  for (int rank = 0; rank < scenario.ranks; ++rank) {
    const CheckpointId id = source_of(sources, rank);
    if (id == kNoCheckpoint) continue;
    check(committed.contains(id), "a rank went back to a checkpoint that does not exist");
    check(whole || id == newest_image_[rank], "a rank went back alone to an image whose messages have been trimmed");
    newest_image_[rank] = id;
    lines[rank] = images[id][rank];
    // When the whole job goes back, it may choose anew.
    if (whole) shown[rank].resize(lines[rank]);
  }
  return {};
}

void ModelLinks::send(const std::vector<int>& children, const Down& message) {
  if (children.empty()) return;
  const auto shared = std::make_shared<const Down>(message);
  for (const int child : children) {
    world_.hosts[child]->parent == owner_ ? deliver(child, shared) : backlog_[child].push_back(shared);
  }
}

void ModelLinks::connect(int child) {
  world_.hosts[child]->parent = owner_;
  for (const auto& message : std::exchange(backlog_[child], {})) deliver(child, message);
}

void ModelLinks::deliver(int child, const std::shared_ptr<const Down>& message) {
  ModelHost& host = *world_.hosts[child];
  world_.transmit(host.down, [&host, link = host.link, message] {
    if (host.alive && host.link == link) host.branch.from_parent(*message);
  });
}

}  // namespace belay::runtime::simulation
