// What the kernel leaves on the stack for a signal handler: the interrupted system call, and the vector registers in a
// layout that depends on the CPU. Safe in a signal handler.
#pragma once

#include <cpuid.h>
#include <ucontext.h>

#include <arch/context.h>
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

namespace belay::arch {

// For each component of the XSAVE area, its place on one CPU.
struct VectorLayout {
  static constexpr int kComponents = 20;
  static constexpr std::uint64_t kTileData = 1 << 18;  // AMX: 8 KiB, and only by the kernel's leave

  std::uint64_t features = 0;
  unsigned size[kComponents] = {};
  unsigned offset[kComponents] = {};

  static VectorLayout of_this_cpu() {
    VectorLayout layout;
    unsigned a = 0, b = 0, c = 0, d = 0;
    __cpuid(1, a, b, c, d);
    if (!(c & bit_OSXSAVE)) return layout;
    asm volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    layout.features = a & ((1U << kComponents) - 1) & ~kTileData;
    for (int i = 2; i < kComponents; ++i) {
      if (layout.features >> i & 1) __cpuid_count(0xd, i, layout.size[i], layout.offset[i], c, d);
    }
    return layout;
  }
};

struct alignas(64) VectorArea {
  char bytes[3072];
};

class SignalFrame {
 public:
  static constexpr std::uintptr_t kSyscallBytes = 2;

  explicit SignalFrame(void* context) : context_(static_cast<ucontext_t*>(context)) {}

  std::uintptr_t pc() const { return at(REG_RIP); }
  std::uintptr_t sp() const { return at(REG_RSP); }
  std::uint64_t blocked() const { return context_->uc_sigmask.__val[0]; }

  // The syscall instruction leaves the address of its successor in rcx.
  bool returns_eintr() const { return at(REG_RAX) == -EINTR && at(REG_RCX) == at(REG_RIP) && code()[-1] == 0x05; }
  bool restarts_call() const { return std::uintptr_t(at(REG_RCX)) == pc() + kSyscallBytes; }

  // The kernel has overwritten the number. -1 if the code does not tell.
  long interrupted_call() const {
    if (pc() == reinterpret_cast<std::uintptr_t>(belay_rewindable_return)) return at(REG_RBX);
    if (std::memcmp(code() - sizeof kCancellableCall, kCancellableCall, sizeof kCancellableCall) == 0) {
      return cancellable_call();
    }
    const unsigned char* mov = code() - kSyscallBytes - 5;  // mov $number,%eax
    return mov[0] == 0xb8 && mov[2] < 2 && mov[3] == 0 && mov[4] == 0 ? mov[1] | mov[2] << 8 : -1;
  }

  void restart_call(long number) {
    at(REG_RAX) = number;
    at(REG_RIP) -= kSyscallBytes;
  }
  void interrupt_call() {
    at(REG_RAX) = -EINTR;
    at(REG_RIP) += kSyscallBytes;
  }
  void set_argument(int index, long value) {
    static constexpr int kArguments[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    at(kArguments[index]) = value;
  }

  bool uses_matrix_registers() const {
    return software_bytes(vectors())->magic1 == FP_XSTATE_MAGIC1 && (in_use(vectors()) & VectorLayout::kTileData);
  }

  // sigreturn assumes this CPU's layout. `area` must outlive the handler's last instruction that could overwrite it.
  [[gnu::noinline]] void convert_vectors(const VectorLayout& from, const VectorLayout& to, VectorArea& area) {
    if (from.features == 0) return;
    VectorArea converted{};
    unsigned size = kFixedBytes;
    std::memcpy(converted.bytes, vectors(), size);
    const std::uint64_t used = in_use(converted.bytes) &= to.features;
    for (int i = 2; i < VectorLayout::kComponents; ++i) {
      if (used >> i & 1) std::memcpy(converted.bytes + to.offset[i], vectors() + from.offset[i], to.size[i]);
      size = std::max(size, to.offset[i] + to.size[i]);
    }
    const std::uint32_t end_mark = FP_XSTATE_MAGIC2;
    *software_bytes(converted.bytes) = {FP_XSTATE_MAGIC1, size + unsigned{sizeof end_mark}, to.features, size, {}};
    std::memcpy(converted.bytes + size, &end_mark, sizeof end_mark);
    area = converted;
    context_->uc_mcontext.fpregs = reinterpret_cast<fpregset_t>(area.bytes);
  }

 private:
  static constexpr unsigned kFixedBytes = 576;  // the FXSAVE area and the XSAVE header
  using Word [[gnu::may_alias]] = std::uint64_t;
  struct [[gnu::may_alias]] SoftwareBytes {
    std::uint32_t magic1, extended_size;
    std::uint64_t features;
    std::uint32_t size, padding[7];
  };

  // From glibc 2.41 on, all cancellation points share this end of __syscall_cancel_arch: mov %r11,8(%rsp); syscall
  static constexpr unsigned char kCancellableCall[] = {0x4c, 0x89, 0x5c, 0x24, 0x08, 0x0f, 0x05};

  // That function's caller takes the number as its seventh argument, which lies just above its return address.
  long cancellable_call() const {
    constexpr std::uintptr_t kLibraryBytes = 2 << 20;
    const auto* stack = reinterpret_cast<const std::uintptr_t*>(sp());
    for (int i = 3; i < 12; ++i) {
      if (stack[i] - pc() + kLibraryBytes < 2 * kLibraryBytes && stack[i + 1] < 512) return long(stack[i + 1]);
    }
    return -1;
  }

  greg_t& at(int index) const { return context_->uc_mcontext.gregs[index]; }
  const unsigned char* code() const { return reinterpret_cast<const unsigned char*>(pc()); }
  char* vectors() const { return reinterpret_cast<char*>(context_->uc_mcontext.fpregs); }
  static SoftwareBytes* software_bytes(char* area) { return reinterpret_cast<SoftwareBytes*>(area + 464); }
  static Word& in_use(char* area) { return *reinterpret_cast<Word*>(area + 512); }

  ucontext_t* context_;
};

// The kernel's leave to use AMX, which a process asks for once.
inline bool may_use_matrix_registers() {
  std::uint64_t allowed = 0;
  syscall(SYS_arch_prctl, ARCH_GET_XCOMP_PERM, &allowed);
  return allowed & VectorLayout::kTileData;
}
inline void request_matrix_registers() { syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, 18); }

}  // namespace belay::arch
