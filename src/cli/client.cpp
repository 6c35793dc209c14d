#include "cli/client.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/input_file.h"
#include "base/split.h"
#include "base/trust.h"
#include "control/codec.h"
#include "control/socket.h"
#include "runtime/io/link.h"
#include "runtime/launch/system/process.h"
#include "runtime/launch/system/text.h"
#include "store/folder.h"
#include "store/manifest.h"

namespace belay::cli {
namespace {

using launch::Clock;

constexpr const char* kNoAnswer = "the job's launcher does not answer; see whether it is stopped";

Clock::time_point reply_deadline(Waiting waiting) {
  if (waiting.timeout_ms == 0) return Clock::time_point::max();
  return Clock::now() + std::chrono::milliseconds(waiting.timeout_ms + waiting.slack_ms);
}

control::Reply ask_by_socket(const Fd& socket, const std::string& request, Waiting waiting) {
  control::send_frame(socket.get(), request);
  if (waiting.timeout_ms != 0 && !launch::wait_for(socket.get(), POLLIN, reply_deadline(waiting))) {
    return {.error = kNoAnswer};
  }
  const std::optional<std::string> bytes = control::receive_frame(socket.get());
  if (!bytes) return {.error = kJobHasEnded};
  auto reply = control::decode<control::Reply>(*bytes);
  if (waiting.for_end && reply.error.empty()) control::receive_frame(socket.get());
  return reply;
}

// This user's jobs whose launchers are on this host.
std::vector<store::Status> jobs_on_this_host() {
  const std::string sockets = read_file("/proc/net/unix");
  std::set<std::string_view> names;
  for (const std::string_view word : split(sockets, " \n")) {
    if (word.starts_with("@" + control::coordinator_prefix())) names.insert(word.substr(1));
  }
  std::vector<store::Status> jobs;
  for (const std::string_view name : names) {
    try {
      const Fd socket = control::connect_abstract(name, control::IfBusy::kGiveUp);
      if (!socket) continue;
      const control::Reply reply = ask_by_socket(socket, control::encode(control::Command{}), {.timeout_ms = 1});
      if (!reply.parts.empty()) jobs.push_back(store::decode_status(reply.parts[0]));
    } catch (const Failure&) {
      continue;  // Anyone may take such a name.
    }
  }
  return jobs;
}

std::vector<std::string> job_folders_here() {
  if (store::is_job_folder(".")) return {"."};
  std::vector<std::string> folders = list_folder(".");
  std::erase_if(folders, [](const std::string& name) { return !store::is_job_folder(name); });
  return folders;
}

[[noreturn]] void refuse_several(const std::vector<std::string>& folders) {
  std::string list;
  for (const std::string& folder : folders) list += " " + launch::shell_quote(folder);
  fail("several jobs could be meant; name one of their folders:{}", list);
}

store::Status folder_status(const std::string& folder) {
  if (std::optional<store::Status> status = store::read_status(folder)) return *status;
  if (store::job_is_alive(folder)) {
    // The launcher may have found no room for the file.
    for (store::Status& job : jobs_on_this_host()) {
      if (job.folder == absolute_path(folder)) return std::move(job);
    }
    return {};
  }
  if (store::is_job_folder(folder) || !store::list_checkpoints(folder).empty()) return {.state = store::State::kKilled};
  fail("there is no job in {}; give the folder that its --dir named", folder);
}

}  // namespace

std::string find_folder(const std::string& given) {
  if (!given.empty()) return given;
  const std::vector<std::string> folders = job_folders_here();
  if (folders.empty()) fail("there is no job folder here; give the one that the job's --dir named");
  if (folders.size() > 1) refuse_several(folders);
  return folders[0];
}

Client::Client(const std::string& folder) : given_(folder) {
  if (store::is_job_folder(folder.empty() ? "." : folder)) {
    folder_ = absolute_path(find_folder(folder));
    status_ = folder_status(folder_);
    return;
  }
  // A job that has no folder yet goes by the name of the one that it will have.
  const std::string wanted = absolute_path(folder.empty() ? "." : folder);
  const std::vector<std::string> folders = folder.empty() ? job_folders_here() : std::vector{folder};
  const std::vector<store::Status> running = jobs_on_this_host();
  std::map<std::string, store::Status> meant;
  for (const store::Status& job : running) {
    if (wanted == (folder.empty() ? job.directory : job.folder)) meant[job.folder] = job;
  }
  for (const std::string& each : folders) {
    if (store::job_is_alive(each)) meant[absolute_path(each)] = folder_status(each);
  }
  if (meant.empty()) {
    for (const std::string& each : folders) meant[absolute_path(each)] = folder_status(each);
  }
  if (meant.empty()) {
    for (const store::Status& job : running) meant[job.folder] = job;
  }
  if (meant.empty()) fail("no job is running on this host, and there is no job folder here; give the job's folder");
  std::vector<std::string> names;
  names.reserve(meant.size());
  for (const auto& entry : meant) names.push_back(entry.first);
  if (names.size() > 1) refuse_several(names);
  std::tie(folder_, status_) = *meant.begin();
}

void Client::require_running() const {
  if (!store::is_live(status_.state)) {
    fail("the job in {} is not running (it is {}); `belay restart` continues it", folder_,
         store::state_name(status_.state));
  }
}

control::Reply Client::ask(const control::Command& command, Waiting waiting) const {
  require_running();
  // Another user's link could aim the command at the wrong job, and a forged reply could name a command to run.
  if (!given_.empty()) refuse_planted_path(given_);
  if (store::is_job_folder(folder_)) store::check_job_folder(folder_);
  const std::string request = control::encode(command);
  const Fd socket = status_.socket.empty() ? Fd() : control::connect_abstract(status_.socket);
  return socket ? ask_by_socket(socket, request, waiting) : ask_by_mail(request, waiting);
}

control::Reply Client::ask_by_mail(const std::string& request, Waiting waiting) const {
  constexpr int kPollMicroseconds = 50'000;
  if (!store::job_is_alive(folder_)) return {.error = kJobHasEnded};
  const std::string mailbox = store::requests_path(folder_);
  const std::string name = runtime::io::random_name(8);
  const std::string stem = mailbox + "/" + name;
  replace_file(stem + control::kRequestSuffix, request, Durable::kNo);

  const Clock::time_point deadline = reply_deadline(waiting);
  for (bool alive = true; alive && Clock::now() < deadline; usleep(kPollMicroseconds)) {
    alive = store::job_is_alive(folder_);
    // Listing the folder, unlike looking for one name, gets past what an NFS client remembers.
    if (const auto names = list_folder(mailbox);
        !std::binary_search(names.begin(), names.end(), name + control::kReplySuffix)) {
      continue;
    }
    auto reply =
        control::decode<control::Reply>(read_stored_file(stem + control::kReplySuffix, control::kMaxEncodedBytes));
    remove_tree(stem + control::kReplySuffix);
    while (waiting.for_end && reply.error.empty() && store::job_is_alive(folder_)) usleep(kPollMicroseconds);
    return reply;
  }
  remove_tree(stem + control::kRequestSuffix);
  return {.error = store::job_is_alive(folder_) ? kNoAnswer : kJobHasEnded};
}

}  // namespace belay::cli
