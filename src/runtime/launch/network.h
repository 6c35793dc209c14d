// TCP between the hosts of a job. Nothing here asks a name server: a host's name often resolves to loopback on the host
// itself, or not at all on the others, and an ssh alias never does.
#pragma once

#include <string>
#include <vector>

#include "base/fd.h"
#include "runtime/launch/contact.h"

namespace belay::launch {

// On every interface, at a port of the kernel's choice. Non-blocking, as are all sockets here.
Fd listen_anywhere();
Address address_of(const Fd& listener);

// The IP addresses at which to try `address`, the likeliest first.
std::vector<std::string> routes_to(const Address& address);

// Returns no descriptor, and leaves errno, if the attempt fails at once.
Fd begin_connect(const std::string& number, int port);

// Returns no descriptor, and leaves errno, if nobody waits.
Fd accept_caller(const Fd& listener);

// The address and port that an accepted connection was made to, spelled as endpoint() would.
std::string local_endpoint(const Fd& connection);
std::string endpoint(const std::string& number, int port);

bool is_own_number(const std::string& text);

}  // namespace belay::launch
