// Where a process of a job listens, and the job's secret.
#pragma once

#include <string>
#include <vector>

#include "base/fields.h"

namespace belay::launch {

struct Address {
  std::string host;                  // for messages
  std::vector<std::string> numbers;  // every IP address of the host, since only the caller can tell which it reaches
  int port = 0;                      // 0 when nothing listens
  std::string stack;                 // tells the host's network stack from every other
  BELAY_FIELDS(host, numbers, port, stack)
};

// Whoever holds this controls the job: keep it off command lines, and in files of mode 0600.
struct Contact {
  Address address;
  std::string secret;  // in hexadecimal
  BELAY_FIELDS(address, secret)
};

}  // namespace belay::launch
