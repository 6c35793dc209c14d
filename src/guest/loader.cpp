#include "guest/loader.h"

#include <arch/cpu.h>
#include <arch/guest_switch.h>
#include <elf.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/fd.h"
#include "base/restrictions.h"
#include "guest/arena.h"
#include "guest/dispatch.h"
#include "guest/signals.h"

namespace belay::guest {
namespace {

long check_load(long result, const std::string& path) {
  if (result < 0) fail("cannot load {}: {}", path, errno_text(static_cast<int>(-result)));
  return result;
}

class ElfFile {
 public:
  explicit ElfFile(const std::string& path) : path_(path), fd_(Fd::open(path, O_RDONLY)) {
    read(&header_, sizeof header_, 0);
    if (std::memcmp(header_.e_ident, ELFMAG, SELFMAG) != 0) fail("{} is not a program", path_);
    segments_.resize(header_.e_phnum);
    read(segments_.data(), segments_.size() * sizeof(Elf64_Phdr), header_.e_phoff);
  }

  const Elf64_Ehdr& header() const { return header_; }

  std::string interpreter() const {
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type != PT_INTERP) continue;
      std::string path(segment.p_filesz, '\0');
      read(path.data(), path.size(), segment.p_offset);
      path.resize(std::strlen(path.c_str()));
      return path;
    }
    fail("{} is not a dynamically linked program", path_);
  }

  // Maps it into the arena with its system calls diverted, and returns the address.
  std::uintptr_t map() const {
    std::size_t span = 0;
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_LOAD) span = std::max(span, segment.p_vaddr + segment.p_memsz);
    }
    const std::uintptr_t base =
        check_load(arena::mmap(0, span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path_);
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_LOAD) map_segment(segment, base);
    }
    return base;
  }

 private:
  void read(void* into, std::size_t bytes, std::uint64_t offset) const {
    const long got = check_load(arch::syscall(SYS_pread64, fd_.get(), into, bytes, offset), path_);
    if (static_cast<std::size_t>(got) != bytes) fail("{} is not a program", path_);
  }

  void map_segment(const Elf64_Phdr& segment, std::uintptr_t base) const {
    const std::size_t lead = segment.p_vaddr % arch::kPageSize;
    const std::uintptr_t start = base + segment.p_vaddr - lead;
    const std::size_t bytes = lead + segment.p_filesz;
    const int protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0);
    const auto offset = static_cast<long>(segment.p_offset - lead);
    check_load(arena::mmap(start, bytes, protection, MAP_PRIVATE | MAP_FIXED, fd_.get(), offset), path_);
    auto* memory = reinterpret_cast<std::uint8_t*>(start);
    if (segment.p_memsz > segment.p_filesz) std::memset(memory + bytes, 0, -bytes % arch::kPageSize);
    if ((segment.p_flags & PF_X) != 0 && check_load(patch_code({memory, bytes}), path_) == 0) {
      fail("cannot find the system calls in {}; an MPI library can be used only with glibc 2.28 or later", path_);
    }
  }

  std::string path_;
  Fd fd_;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
};

class InitialStack {
 public:
  explicit InitialStack(std::size_t contents) {
    const std::size_t bytes = kUsable + contents;
    std::byte* bottom = arena::allocate(bytes);
    if (bottom == nullptr) fail("no memory is left for the MPI library's stack{}", address_limit_hint());
    arch::syscall(SYS_mprotect, bottom, arch::kPageSize, PROT_NONE);
    top_ = reinterpret_cast<std::uintptr_t>(bottom + bytes);
  }

  std::uintptr_t push(const void* bytes, std::size_t count, std::size_t alignment = 1) {
    top_ = (top_ - count) & ~(alignment - 1);
    std::memcpy(reinterpret_cast<void*>(top_), bytes, count);
    return top_;
  }

 private:
  static constexpr std::size_t kUsable = 8 << 20;
  std::uintptr_t top_;
};

std::size_t stack_space(const std::vector<std::string>& strings) {
  std::size_t bytes = 0;
  for (const std::string& text : strings) bytes += text.size() + 1 + sizeof(char*);
  return bytes;
}

std::uintptr_t build_stack(const std::vector<std::string>& arguments, const std::vector<std::string>& environment,
                           const Elf64_Ehdr& linker, std::uintptr_t linker_base) {
  InitialStack stack(stack_space(arguments) + stack_space(environment));
  std::vector<std::uintptr_t> words{arguments.size()};
  for (const auto* strings : {&arguments, &environment}) {
    for (const std::string& text : *strings) words.push_back(stack.push(text.c_str(), text.size() + 1));
    words.push_back(0);
  }
  const auto add = [&](std::uintptr_t key, std::uintptr_t value) { words.insert(words.end(), {key, value}); };
  char random[16] = {};
  arch::syscall(SYS_getrandom, random, sizeof random, 0);
  add(AT_RANDOM, stack.push(random, sizeof random));
  add(AT_EXECFN, words[1]);
  add(AT_PHDR, linker_base + linker.e_phoff);
  add(AT_PHNUM, linker.e_phnum);
  add(AT_PHENT, linker.e_phentsize);
  add(AT_ENTRY, linker_base + linker.e_entry);
  add(AT_BASE, 0);
  add(AT_UID, getuid());
  add(AT_EUID, geteuid());
  add(AT_GID, getgid());
  add(AT_EGID, getegid());
  add(AT_SECURE, 0);
  for (const int key : {AT_SYSINFO_EHDR, AT_PAGESZ, AT_CLKTCK, AT_HWCAP2, AT_PLATFORM, AT_MINSIGSTKSZ}) {
    if (const std::uintptr_t value = getauxval(key)) add(key, value);
  }
  add(AT_NULL, 0);
  return stack.push(words.data(), words.size() * sizeof words[0], 16);
}

}  // namespace

int start_program(const std::vector<std::string>& arguments, const std::vector<std::string>& environment) {
  std::vector<std::string> command = arguments;
  command.insert(command.begin(), ElfFile(arguments.front()).interpreter());
  const ElfFile linker(command.front());
  const std::uintptr_t base = linker.map();
  const std::uintptr_t stack = build_stack(command, environment, linker.header(), base);

  // On a thread of its own, what ld.so tells the kernel about its thread does no harm.
  constexpr int kThread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
  const SignalSet mask = set_signal_mask(kGuestThreadMask);
  const long thread = belay_start_program(kThread, stack, base + linker.header().e_entry);
  set_signal_mask(mask);
  if (thread < 0) fail("cannot start a thread for the MPI library: {}", errno_text(static_cast<int>(-thread)));
  return static_cast<int>(thread);
}

}  // namespace belay::guest
