// What the processes of a job say to each other while the tree comes up.
//
//   started by its parent    Ticket > Attach to the parent > Plan
//   started by anyone else   Ticket > CheckIn at the coordinator > Assignment > Attach to the parent > Plan
//   started on this host     Ticket > Plan, both on the socket that is its standard input
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "base/fields.h"
#include "runtime/launch/net/contact.h"

namespace belay::launch {

// Slurm and Hydra pass the ticket in the environment, which only the user can read. Hydra cannot broadcast input.
inline constexpr const char* kTicketVariable = "BELAY_TICKET";

struct Ticket {
  enum class Way : std::uint8_t { kLocal, kToParent, kCheckIn, kCheckInBySlurmNode, kCheckInByHydraRank };
  Way way = Way::kLocal;
  int daemon = 0;   // unless Slurm or Hydra says which it is
  Contact contact;  // whom to call first
  int timeout_ms = 0;
  BELAY_FIELDS(way, daemon, contact, timeout_ms)
};

// One line. It starts with the version in plain text, so that any Belay can tell that it is the wrong one.
std::string write_ticket(const Ticket& ticket);
Ticket read_ticket(std::string_view line);

namespace note {

struct Attach {
  int daemon = 0;
  BELAY_FIELDS(daemon)
};

struct CheckIn {
  int daemon = 0;
  std::string slurm_node;  // in place of `daemon`
  Address address;
  BELAY_FIELDS(daemon, slurm_node, address)
};

struct Assignment {
  int daemon = 0;
  Address parent;
  BELAY_FIELDS(daemon, parent)
};

// Asks the coordinator to start the caller's child.
struct StartForMe {
  int daemon = 0;
  Address parent;
  std::string failed_hop;  // what happened when the caller tried; empty if it did not
  BELAY_FIELDS(daemon, parent, failed_hop)
};

struct Rejoin {
  int daemon = 0;
  BELAY_FIELDS(daemon)
};

// The first on every connection.
using First = std::variant<Attach, CheckIn, StartForMe, Rejoin>;

}  // namespace note
}  // namespace belay::launch
