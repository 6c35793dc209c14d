#include "runtime/coordinator/desk.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/input_file.h"
#include "base/path.h"
#include "control/codec.h"
#include "store/folder.h"

namespace belay::runtime {

Desk::Desk(io::Loop& loop, Serve serve)
    : loop_(loop),
      serve_(std::move(serve)),
      doorway_(loop, control::coordinator_prefix(), [this](Fd socket, int) { admit(std::move(socket)); }),
      postman_(loop) {}

void Desk::admit(Fd socket) {
  const std::uint64_t caller = ++last_caller_;
  const Respond respond = [this, caller](const control::Reply& reply) {
    if (callers_.contains(caller)) callers_[caller]->send(control::encode(reply));
  };
  io::Link::Events events{[this, respond](std::string_view bytes) { take(bytes, respond); },
                          [this, caller] { callers_.erase(caller); }};
  callers_[caller] = std::make_unique<io::Link>(loop_, std::move(socket), std::move(events));
}

void Desk::take(std::string_view bytes, const Respond& respond) {
  try {
    serve_(control::decode<control::Command>(bytes), respond);
  } catch (const Failure& failure) {
    respond({.error = failure.what()});
  }
}

void Desk::open_mailbox(const std::string& folder) {
  remove_tree(store::requests_path(folder));
  make_private_folder(store::requests_path(folder));
  mailbox_ = Fd::open(store::requests_path(folder), O_PATH);
  // Shared file systems tell no other host of a change.
  postman_.every(std::chrono::milliseconds(250), [this] { collect_mail(); });
}

void Desk::collect_mail() try {
  const std::string mailbox = fmt::format("/proc/self/fd/{}/", mailbox_.get());
  for (const std::string& name : list_folder(mailbox)) {
    if (!name.ends_with(control::kRequestSuffix)) continue;
    const std::string bytes = read_stored_file(mailbox + name, control::kMaxEncodedBytes);
    remove_tree(mailbox + name);
    take(bytes,
         [path = mailbox + name.substr(0, name.rfind('.')) + control::kReplySuffix](const control::Reply& reply) {
           try {
             replace_file(path, control::encode(reply), Durable::kNo);
           } catch (const Failure& failure) {
             report(fmt::format("cannot answer a command from another host: {}", failure.what()));
           }
         });
  }
} catch (const Failure&) {
  return;  // The command has withdrawn its request, or the file system is away. Neither concerns the job.
}

}  // namespace belay::runtime
