// Kills ranks or hosts of a running job at random, so that users can see how their own program recovers.
#include <unistd.h>

#include <cmath>
#include <random>

#include "base/error.h"
#include "cli/client.h"
#include "cli/command.h"

namespace belay::cli {
namespace {

struct Chaos {
  std::string folder;
  std::int64_t mean_ms = 10'000;
  std::int64_t count = INT64_MAX;
  std::uint64_t seed = std::random_device()();
  bool hosts = false;
};

// Returns false if the job ends first.
bool sleep_while_alive(const Client& client, double milliseconds) {
  constexpr double kStepMs = 100;
  for (; milliseconds > kStepMs; milliseconds -= kStepMs) {
    usleep(kStepMs * 1000);
    if (!store::is_live(Client(client.folder()).status().state)) return false;
  }
  usleep(static_cast<useconds_t>(milliseconds * 1000));
  return true;
}

int wreak(const Chaos& chaos) {
  const Client client(chaos.folder);
  client.require_running();
  fmt::print("seed {}\n", chaos.seed);
  std::mt19937_64 random(chaos.seed);
  for (std::int64_t done = 0; done < chaos.count; ++done) {
    // Independent failures have exponential gaps. The standard's own distribution differs between libraries.
    const double gap = -std::log1p(-std::ldexp(static_cast<double>(random() >> 11), -53));
    if (!sleep_while_alive(client, gap * static_cast<double>(chaos.mean_ms))) break;
    const control::command::Strike strike{chaos.hosts, random()};
    control::Reply reply;
    while ((reply = client.ask(strike)).error.empty() && reply.parts.empty()) usleep(5000);
    if (reply.error == kJobHasEnded) break;
    if (!reply.error.empty()) fail("{}", reply.error);
    fmt::print("killed {}\n", reply.parts[0]);
    std::fflush(stdout);
  }
  return 0;
}

}  // namespace

Action define_chaos(Command& command) {
  auto chaos = std::make_shared<Chaos>();
  using Text = const std::string&;
  command.folder(chaos->folder);
  command.option("--every", "TIME", "the mean time between kills (10s)",
                 [chaos](Text text) { chaos->mean_ms = parse_milliseconds(text); });
  command.option("--count", "N", "stop after so many; by default when the job ends",
                 [chaos](Text text) { chaos->count = parse_number(text, 0, INT64_MAX); });
  command.option("--seed", "N", "the same seed picks the same victims and gaps",
                 [chaos](Text text) { chaos->seed = parse_number(text, 0, INT64_MAX); });
  command.flag("--hosts", "kill a host's daemon and all its ranks, not one rank", chaos->hosts);
  return [chaos] { return wreak(*chaos); };
}

}  // namespace belay::cli
