#include "syscall_patch.h"

#include <cpuid.h>

#include <cstring>
#include <string_view>

#include "moves.h"

extern "C" {
bool belay_diverted_calls[512];
bool belay_has_xsave;
void belay_syscall_entry();
}

namespace belay::arch {
namespace {

using Code = const std::uint8_t*;
using std::string_view_literals::operator""sv;

constexpr std::size_t kCallBytes = kSyscallInstruction.size();
constexpr std::size_t kJumpBytes = 5;
constexpr std::size_t kLoadBytes = 5;       // mov $imm32,%reg
constexpr std::size_t kLongestLeadIn = 24;  // from the load of the call's number to the call
constexpr std::size_t kNearby = 96;         // how far back a number that reaches %eax by another register may be loaded
constexpr std::size_t kLongestFollower = 6;

bool has_bytes(Code at, std::string_view bytes) { return std::memcmp(at, bytes.data(), bytes.size()) == 0; }

std::uint32_t loaded_number(Code load) {
  std::uint32_t number = 0;
  std::memcpy(&number, load + 1, sizeof number);
  return number;
}

bool is_diverted(std::uint32_t number) { return number < sizeof belay_diverted_calls && belay_diverted_calls[number]; }

// The length of an instruction that works at any address and loads no call's number; else 0.
std::size_t movable_length(Code instruction) {
  const Move move = decode_move(instruction);
  return move.form == Move::kPlain ? move.length : 0;
}

// Finds `mov $number,%eax` with only movable instructions between it and the call.
Code load_before(Code call) {
  for (Code load = call - kLoadBytes; load >= call - kLongestLeadIn; --load) {
    const bool loads_r8 = load[-1] == 0x41 && load != call - kLoadBytes;
    if (*load != 0xb8 || loaded_number(load) >= 1024 || loads_r8) continue;
    Code at = load + kLoadBytes;
    while (at < call && movable_length(at) != 0) at += movable_length(at);
    if (at == call) return load;
  }
  return nullptr;
}

// The bodies of syscall(2) and of glibc 2.41's __syscall_cancel_arch, which make any call.
bool makes_any_call(Code call) {
  return has_bytes(call - 5, "\x4c\x8b\x4c\x24\x08") || has_bytes(call - 5, "\x4c\x89\x5c\x24\x08");
}

// The length of `cmp $constant,%rax` or `mov %rax,%reg`; else 0.
std::size_t result_use_length(Code at) {
  if (has_bytes(at, "\x48\x3d")) return 6;
  return (at[0] | 1) == 0x49 && at[1] == 0x89 && (at[2] & 0xf8) == 0xc0 ? 3 : 0;
}

bool diverted_number_loaded_nearby(Code call) {
  for (Code load = call - kNearby; load + kLoadBytes <= call; ++load) {
    if ((*load & 0xf8) == 0xb8 && is_diverted(loaded_number(load))) return true;
  }
  return false;
}

std::optional<SyscallSite> site_at(Code code, std::size_t offset) {
  const Code call = code + offset;
  const std::size_t after = offset + kCallBytes;
  if (makes_any_call(call)) return SyscallSite{offset - 5, offset, after};
  if (const Code load = load_before(call)) {
    if (!is_diverted(loaded_number(load))) return std::nullopt;
    return SyscallSite{static_cast<std::size_t>(load - code), offset, after};
  }
  const std::size_t follower = result_use_length(code + after);
  if (follower == 0 || !diverted_number_loaded_nearby(call)) return std::nullopt;
  return SyscallSite{offset, offset, after + follower};
}

class Assembler {
 public:
  explicit Assembler(std::uint8_t* at) : at_(at) {}

  std::uint8_t* position() const { return at_; }
  void put(const void* bytes, std::size_t count) { at_ = static_cast<std::uint8_t*>(mempcpy(at_, bytes, count)); }
  void put(std::string_view bytes) { put(bytes.data(), bytes.size()); }

  void jump(Code target) {
    const auto distance = static_cast<std::int32_t>(target - (at_ + kJumpBytes));
    put("\xe9");
    put(&distance, sizeof distance);
  }

  void call_entry() {
    const auto entry = &belay_syscall_entry;
    put("\x48\x8d\x64\x24\x80");  // lea -128(%rsp),%rsp: past the red zone
    put("\x49\xbb");              // movabs $entry,%r11
    put(&entry, sizeof entry);
    put("\x41\xff\xd3");                        // call *%r11
    put("\x48\x8d\xa4\x24\x80\x00\x00\x00"sv);  // lea 128(%rsp),%rsp
  }

 private:
  std::uint8_t* at_;
};

}  // namespace

void divert_system_calls(std::span<const long> numbers) {
  for (const long number : numbers) belay_diverted_calls[number] = true;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __cpuid(1, eax, ebx, ecx, edx);
  belay_has_xsave = (ecx & bit_OSXSAVE) != 0;
}

std::optional<SyscallSite> next_syscall_site(std::span<const std::uint8_t> code, std::size_t from) {
  for (std::size_t at = from < kNearby ? kNearby : from; at + kCallBytes + kLongestFollower < code.size(); ++at) {
    const void* found = memmem(&code[at], code.size() - kLongestFollower - at, kSyscallInstruction.data(), kCallBytes);
    if (found == nullptr) break;
    at = static_cast<Code>(found) - code.data();
    if (const auto site = site_at(code.data(), at)) return site;
  }
  return std::nullopt;
}

std::optional<int> patch_system_calls(std::span<std::uint8_t> code, std::span<std::uint8_t> stubs) {
  constexpr std::size_t kLongestStub = 64;
  Assembler stub(stubs.data());
  int sites = 0;
  // A patch waits until the next site has been found, since it may overwrite the load of a number that both use.
  for (auto site = next_syscall_site(code, 0); site; ++sites) {
    const auto next = next_syscall_site(code, site->end);
    const Code start = stub.position();
    if (start + kLongestStub > stubs.data() + stubs.size()) return std::nullopt;
    stub.put(&code[site->begin], site->call - site->begin);
    stub.call_entry();
    stub.put(&code[site->call + kCallBytes], site->end - site->call - kCallBytes);
    stub.jump(&code[site->end]);
    Assembler(&code[site->begin]).jump(start);
    site = next;
  }
  return sites;
}

}  // namespace belay::arch
