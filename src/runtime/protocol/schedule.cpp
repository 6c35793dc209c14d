#include "runtime/protocol/schedule.h"

#include <algorithm>
#include <cmath>

namespace belay::runtime {

std::optional<Duration> checkpoint_interval(const Options& options, const Experience& experience) {
  using Seconds = std::chrono::duration<double>;
  if (options.every_ms == 0) return std::nullopt;
  if (options.every_ms != kAutomaticInterval) return std::chrono::milliseconds(options.every_ms);

  // A young job's cost says little about its later one, so the interval at most doubles the job's age.
  const Duration longest = std::max<Duration>(experience.elapsed, std::chrono::seconds(1));
  if (experience.cost == Duration::zero()) return longest;

  double mtbf = static_cast<double>(options.host_mtbf_ms) / 1000 / experience.hosts;
  if (experience.failures > 0) mtbf = std::min(mtbf, Seconds(experience.elapsed).count() / experience.failures);
  // Daly's higher-order estimate, of which Young's is the first term.
  const double cost = Seconds(experience.cost).count();
  const double ratio = cost / (2 * mtbf);
  const double best = ratio < 1 ? std::sqrt(2 * cost * mtbf) * (1 + std::sqrt(ratio) / 3 + ratio / 9) - cost : mtbf;
  return std::min(longest, std::chrono::duration_cast<Duration>(Seconds(best)));
}

Turn next_turn(int& counter, int groups, Duration interval) {
  constexpr int kIntervalsBetweenAnchors = 3;
  if (groups < 2) return {interval};
  const int turn = counter;
  counter = turn < kIntervalsBetweenAnchors * groups ? turn + 1 : 0;
  return {interval / groups, counter == 0 ? std::nullopt : std::optional(turn % groups)};
}

Duration last_checkpoint_time(Duration limit, Duration cost) {
  using std::chrono::minutes, std::chrono::seconds;
  const Duration guess = std::clamp<Duration>(limit / 10, seconds(1), minutes(5));
  return limit - std::min(std::max(guess, 3 * cost), limit / 2);
}

}  // namespace belay::runtime
