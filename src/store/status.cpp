#include "store/status.h"

#include <array>

#include "control/codec.h"
#include "store/folder.h"
#include "store/record.h"

namespace belay::store {

const char* state_name(State state) {
  static constexpr std::array kNames{"starting", "running", "recovering", "ending",
                                     "finished", "stopped", "failed",     "killed"};
  const auto index = static_cast<std::size_t>(state);
  return index < kNames.size() ? kNames[index] : "unknown";
}

std::string describe(const CommandLines& lines) {
  std::string text;
  for (const auto& words : lines) {
    if (!text.empty()) text += " :";
    for (const std::string& word : words) text += (text.empty() ? "" : " ") + word;
  }
  return text;
}

std::string encode_status(const Status& status) { return seal(control::encode(status)); }

Status decode_status(const std::string& bytes) { return control::decode<Status>(unseal(bytes, "the job's status")); }

void write_status(const std::string& folder, const Status& status, Durable durable) {
  replace_file(status_path(folder), encode_status(status), durable);
}

std::optional<Status> read_status(const std::string& folder) {
  // In this order, because a launcher writes the file before it announces itself, and before it ends.
  const bool alive = job_is_alive(folder);
  try {
    Status status = decode_status(read_record(status_path(folder)));
    if (is_live(status.state) && !alive) status.state = job_is_alive(folder) ? State::kStarting : State::kKilled;
    return status;
  } catch (const Failure&) {
    return std::nullopt;
  }
}

}  // namespace belay::store
