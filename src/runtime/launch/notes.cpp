#include "runtime/launch/notes.h"

#include "base/error.h"
#include "base/program.h"
#include "base/split.h"
#include "base/version.h"
#include "control/codec.h"
#include "runtime/launch/hosts/hosts.h"
#include "runtime/launch/net/handshake.h"
#include "runtime/launch/net/network.h"
#include "runtime/launch/system/process.h"
#include "runtime/launch/system/text.h"

namespace belay::launch {

std::string write_ticket(const Ticket& ticket) {
  return fmt::format("belay {} {}\n", version(), to_hex(control::encode(ticket)));
}

Ticket read_ticket(std::string_view line) {
  const std::vector<std::string_view> words = split(line, " \r\n");
  if (words.size() < 3 || words[0] != "belay") {
    fail(
        "the daemon got no ticket on its standard input; `belay run` starts it, by an ssh command that must pass its "
        "input on (no -n)");
  }
  if (words[1] != version()) {
    fail("{} is version {} on {}, but the job runs version {}; install the same Belay on every host", own_program(),
         version(), this_host(), last_words(words[1]));
  }
  return control::decode<Ticket>(from_hex(words[2]));
}

}  // namespace belay::launch
