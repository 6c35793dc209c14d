// IP between the hosts of a job. Nothing here asks a name server: a host's name often resolves to loopback on the host
// itself, or not at all on the others, and an ssh alias never does.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "runtime/launch/net/contact.h"

namespace belay::launch {

// On every interface, at a port of the kernel's choice. Non-blocking, as are all sockets here.
Fd listen_anywhere();
Fd datagram_socket_anywhere();
Address address_of(const Fd& listener);

// The IP addresses at which to try `address`, the likeliest first.
std::vector<std::string> routes_to(const Address& address);

// Returns no descriptor, and leaves errno, if the attempt fails at once.
Fd begin_connect(const std::string& number, int port);

// By every route, and with no word of a failure.
void send_datagram(const Address& address, std::string_view bytes);

// Returns no descriptor, and leaves errno, if nobody waits.
Fd accept_caller(const Fd& listener);

// The address and port that an accepted connection was made to, spelled as endpoint() would.
std::string local_endpoint(const Fd& connection);
std::string endpoint(const std::string& number, int port);

std::string this_host();

// Whether `name` is localhost, or this host's name or one of its addresses. Asks no name server.
bool is_this_host(std::string_view name);

}  // namespace belay::launch
