#include "runtime/launch/net/fence.h"

#include <linux/filter.h>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "runtime/launch/net/handshake.h"
#include "runtime/launch/net/network.h"
#include "runtime/launch/system/process.h"

namespace belay::launch {
namespace {

// A load past the end of a datagram drops it too.
void admit_only(const Fd& socket, std::string_view token) {
  constexpr std::uint32_t kDrop = 0, kKeep = UINT32_MAX;
  std::vector<sock_filter> steps;
  std::uint32_t offset = sizeof(udphdr);
  for (const unsigned char byte : token) {
    steps.push_back(BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offset++));
    steps.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, byte, 1, 0));
    steps.push_back(BPF_STMT(BPF_RET | BPF_K, kDrop));
  }
  steps.push_back(BPF_STMT(BPF_RET | BPF_K, kKeep));
  const sock_fprog filter{static_cast<unsigned short>(steps.size()), steps.data()};
  if (setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) != 0)
    fail_errno("cannot filter a UDP socket");
}

}  // namespace

Fence::Fence() : socket_(datagram_socket_anywhere()), contact_{address_of(socket_), random_token()} {
  admit_only(socket_, from_hex(contact_.secret));
  kill_when_ready(socket_, getpid());
}

void trip_fence(const Contact& fence) { send_datagram(fence.address, from_hex(fence.secret)); }

}  // namespace belay::launch
