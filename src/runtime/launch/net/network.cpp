#include "runtime/launch/net/network.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <optional>

#include "base/error.h"
#include "runtime/launch/system/text.h"

namespace belay::launch {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

union SocketAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;

  static std::optional<SocketAddress> parse(const std::string& number, int port) {
    SocketAddress address{};
    if (inet_pton(AF_INET, number.c_str(), &address.v4.sin_addr) == 1) {
      address.v4.sin_family = AF_INET;
      address.v4.sin_port = htons(port);
    } else if (inet_pton(AF_INET6, number.c_str(), &address.v6.sin6_addr) == 1) {
      address.v6.sin6_family = AF_INET6;
      address.v6.sin6_port = htons(port);
    } else {
      return std::nullopt;
    }
    return address;
  }

  static SocketAddress copy(const sockaddr* from, int family) {
    SocketAddress address{};
    if (family == AF_INET) {
      address.v4 = *reinterpret_cast<const sockaddr_in*>(from);
    } else {
      address.v6 = *reinterpret_cast<const sockaddr_in6*>(from);
    }
    address.any.sa_family = family;
    return address;
  }

  static SocketAddress bound_to(const Fd& socket) {
    SocketAddress address{};
    socklen_t size = sizeof address;
    if (getsockname(socket.get(), &address.any, &size) != 0) fail_errno("cannot learn a socket's address");
    return address;
  }

  bool is_v4() const { return any.sa_family == AF_INET; }
  socklen_t size() const { return is_v4() ? sizeof v4 : sizeof v6; }
  int port() const { return ntohs(is_v4() ? v4.sin_port : v6.sin6_port); }

  // Four for an IPv4 address, also when an IPv6 socket holds it.
  std::string_view bytes() const {
    if (is_v4()) return {reinterpret_cast<const char*>(&v4.sin_addr), sizeof v4.sin_addr};
    const std::string_view all(reinterpret_cast<const char*>(&v6.sin6_addr), sizeof v6.sin6_addr);
    return IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr) ? all.substr(all.size() - sizeof v4.sin_addr) : all;
  }

  std::string number() const {
    char text[INET6_ADDRSTRLEN];
    return inet_ntop(bytes().size() == sizeof v4.sin_addr ? AF_INET : AF_INET6, bytes().data(), text, sizeof text);
  }
};

struct Interface {
  SocketAddress address;
  SocketAddress mask;

  bool neighbours(const SocketAddress& other) const {
    if (other.any.sa_family != address.any.sa_family) return false;
    for (std::size_t i = 0; i < address.bytes().size(); ++i) {
      if ((address.bytes()[i] ^ other.bytes()[i]) & mask.bytes()[i]) return false;
    }
    return true;
  }
};

// Those that another host might reach.
std::vector<Interface> outward_interfaces() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) fail_errno("cannot list the network interfaces");
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = list; entry; entry = entry->ifa_next) {
    if (!entry->ifa_addr || !entry->ifa_netmask || (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    const int family = entry->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    const SocketAddress address = SocketAddress::copy(entry->ifa_addr, family);
    if (!address.is_v4() && IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr)) continue;
    interfaces.push_back({address, SocketAddress::copy(entry->ifa_netmask, family)});
  }
  freeifaddrs(list);
  return interfaces;
}

bool has_number(const std::vector<Interface>& interfaces, const SocketAddress& address) {
  return std::any_of(interfaces.begin(), interfaces.end(),
                     [&](const Interface& own) { return own.address.bytes() == address.bytes(); });
}

std::string own_stack() {
  struct stat space {};
  stat("/proc/self/ns/net", &space);  // A kernel without namespaces has one stack, and leaves 0.
  return last_words(read_file("/proc/sys/kernel/random/boot_id")) + "/" + std::to_string(space.st_ino);
}

void set_option(const Fd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

Fd tuned(Fd connection) {
  if (connection) {
    set_option(connection, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(connection, SOL_SOCKET, SO_KEEPALIVE, 1);
  }
  return connection;
}

bool is_own_number(const std::string& text) {
  const std::optional<SocketAddress> address = SocketAddress::parse(text, 0);
  return address && (text == "127.0.0.1" || text == "::1" || has_number(outward_interfaces(), *address));
}

// Returns no descriptor, and leaves errno, if it fails.
Fd bind_anywhere(int type) {
  SocketAddress address{};
  address.any.sa_family = AF_INET6;
  Fd bound(socket(AF_INET6, type | kSocketFlags, 0));
  if (bound) {
    set_option(bound, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  } else {
    address.any.sa_family = AF_INET;
    bound.reset(socket(AF_INET, type | kSocketFlags, 0));
  }
  return bound && bind(bound.get(), &address.any, address.size()) == 0 ? std::move(bound) : Fd();
}

}  // namespace

Fd listen_anywhere() {
  Fd listener = bind_anywhere(SOCK_STREAM);
  if (!listener || listen(listener.get(), SOMAXCONN) != 0)
    fail_errno("cannot open a TCP port for the job's other hosts");
  return listener;
}

Fd datagram_socket_anywhere() {
  Fd bound = bind_anywhere(SOCK_DGRAM);
  if (!bound) fail_errno("cannot open a UDP port for the job's launcher");
  return bound;
}

Address address_of(const Fd& listener) {
  Address address{.host = this_host(), .port = SocketAddress::bound_to(listener).port(), .stack = own_stack()};
  for (const Interface& interface : outward_interfaces()) address.numbers.push_back(interface.address.number());
  return address;
}

std::vector<std::string> routes_to(const Address& address) {
  if (address.stack == own_stack()) return {"127.0.0.1"};
  const std::vector<Interface> own = outward_interfaces();
  const std::string ssh_connection = variable("SSH_CONNECTION");
  const std::string ssh_client = ssh_connection.substr(0, ssh_connection.find(' '));
  std::vector<std::string> proven, near, far;
  for (const std::string& number : address.numbers) {
    const std::optional<SocketAddress> target = SocketAddress::parse(number, address.port);
    // An address that both hosts have, such as a container bridge's, leads here, where any user could listen.
    if (!target || has_number(own, *target)) continue;
    const bool neighbour =
        std::any_of(own.begin(), own.end(), [&](const Interface& i) { return i.neighbours(*target); });
    (number == ssh_client ? proven : neighbour ? near : far).push_back(number);
  }
  proven.insert(proven.end(), near.begin(), near.end());
  proven.insert(proven.end(), far.begin(), far.end());
  return proven;
}

Fd begin_connect(const std::string& number, int port) {
  const std::optional<SocketAddress> address = SocketAddress::parse(number, port);
  BELAY_ASSERT(address);
  Fd connection = tuned(Fd(socket(address->any.sa_family, SOCK_STREAM | kSocketFlags, 0)));
  if (connection && connect(connection.get(), &address->any, address->size()) != 0 && errno != EINPROGRESS) return {};
  return connection;
}

void send_datagram(const Address& address, std::string_view bytes) {
  for (const std::string& number : routes_to(address)) {
    const SocketAddress target = SocketAddress::parse(number, address.port).value();
    const Fd sender(socket(target.any.sa_family, SOCK_DGRAM | kSocketFlags, 0));
    sendto(sender.get(), bytes.data(), bytes.size(), 0, &target.any, target.size());
  }
}

Fd accept_caller(const Fd& listener) { return tuned(Fd(accept4(listener.get(), nullptr, nullptr, kSocketFlags))); }

std::string local_endpoint(const Fd& connection) {
  const SocketAddress address = SocketAddress::bound_to(connection);
  return endpoint(address.number(), address.port());
}

std::string endpoint(const std::string& number, int port) { return fmt::format("{} port {}", number, port); }

std::string this_host() {
  char name[HOST_NAME_MAX + 1] = {};
  if (gethostname(name, sizeof name - 1) != 0) fail_errno("cannot learn this host's name");
  return name;
}

bool is_this_host(std::string_view name) {
  const std::string wanted = lower_case(name);
  const std::string own = lower_case(this_host());
  if (wanted == own || wanted == "localhost" || wanted == own.substr(0, own.find('.'))) return true;
  return wanted == lower_case(variable("SLURMD_NODENAME")) || is_own_number(wanted);
}

}  // namespace belay::launch
