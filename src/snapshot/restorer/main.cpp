// belay-restore: becomes the process that an image holds. store/image/image.h has the command line.
//
// It is linked statically, below where any program lies. It moves its heap, stack, thread-local data and the vdso to
// places that the image does not use, unmaps all else, maps the image and jumps into it. From the move on, it may use
// operator new, exceptions and system calls, but not argv, the environment or libc's clock functions.
#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/rseq.h>
#include <unistd.h>

#include <arch/context.h>
#include <arch/cpu.h>
#include <arch/cpu_features.h>
#include <arch/restorer_layout.h>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/fault_point.h"
#include "base/signal_set.h"
#include "snapshot/proc/memory_use.h"
#include "snapshot/restorer/address_space.h"
#include "snapshot/restorer/arena.h"
#include "snapshot/restorer/vdso.h"
#include "store/image/image.h"

extern "C" const char __executable_start[], _end[];  // set by the linker

namespace belay::snapshot::restorer {
namespace {

namespace image = store::image;

constexpr std::size_t kStackBytes = 1 << 20;
constexpr std::size_t kControlBlockRoom = 4096;

struct Restore {
  Source source;
  Handoff handoff;
  image::Index index;
  std::vector<Mapping> own;
  std::uint64_t transit_bytes = 0;
};

constinit int report_fd = -1;

[[noreturn]] void give_up(const std::exception& failure) {
  const std::string line = fmt::format("{}{}\n", report_fd < 0 ? "belay: " : "", failure.what());
  arch::syscall(SYS_write, report_fd < 0 ? 2 : report_fd, line.data(), line.size());
  _Exit(dynamic_cast<const image::Damaged*>(&failure) ? image::kStatusDamaged : image::kStatusRefused);
}

const char* in_arena(const char* text) { return strdup(text); }

// Called twice: once to find a place for the arena, and again to have everything in it.
Restore* read_request(std::span<char*> words) {
  auto* restore = new Restore;
  restore->handoff.text = "";
  for (std::size_t i = 1; i < words.size(); i += 2) {
    const std::string_view option = words[i];
    const std::size_t values = option == "--moved" ? 2 : 1;
    if (i + values >= words.size()) fail("{} needs a value", option);
    const char* value = words[i + 1];
    if (option == "--image") {
      restore->source.image = value;
    } else if (option == "--objects") {
      restore->source.objects = value;
    } else if (option == "--handoff") {
      restore->handoff.text = in_arena(value);
    } else if (option == "--report") {
      report_fd = static_cast<int>(Scanner(value).number());
    } else if (option == "--moved") {
      restore->source.moves.push_back({in_arena(value), in_arena(words[++i + 1])});
    } else {
      fail("{} has no option {}", image::kRestorerName, option);
    }
  }
  if (restore->source.image.empty()) fail("{} is started by `belay restart`", image::kRestorerName);
  restore->index = image::read_index(restore->source.image);
  restore->own = parse_mappings(read_text("/proc/self/maps"));
  return restore;
}

Range own_program() {
  const auto end = reinterpret_cast<std::uintptr_t>(_end);
  return {reinterpret_cast<std::uintptr_t>(__executable_start), (end + arch::kPageSize - 1) & ~(arch::kPageSize - 1)};
}

void close_other_descriptors() {
  for (const int fd : numbered_entries(File::open("/proc/self/fd", O_RDONLY | O_DIRECTORY))) {
    if (fd > 2 && fd != report_fd) arch::syscall(SYS_close, fd);
  }
}

// glibc has put them next to the break, where the image may have its program. Returns the new thread pointer.
std::uintptr_t copy_thread_data() {
  std::size_t data_bytes = 0;
  const auto* headers = reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR));
  for (const Elf64_Phdr& header : std::span(headers, getauxval(AT_PHNUM))) {
    if (header.p_type == PT_TLS) data_bytes = (header.p_memsz + header.p_align - 1) / header.p_align * header.p_align;
  }
  const std::uintptr_t old = arch::thread_pointer();
  if (__rseq_size != 0) {
    arch::syscall(SYS_rseq, old + __rseq_offset, std::max(32U, __rseq_size), RSEQ_FLAG_UNREGISTER, RSEQ_SIG);
  }
  arch::syscall(SYS_set_robust_list, nullptr, 3 * sizeof(void*));
  arch::syscall(SYS_set_tid_address, nullptr);

  const std::size_t below = (data_bytes / arch::kPageSize + 1) * arch::kPageSize;
  char* block = static_cast<char*>(std::aligned_alloc(arch::kPageSize, below + kControlBlockRoom)) + below;
  std::memcpy(block - data_bytes, reinterpret_cast<const char*>(old) - data_bytes,
              data_bytes + arch::kControlBlockBytes);
  for (const std::size_t offset : arch::kSelfPointers) std::memcpy(block + offset, &block, sizeof block);
  return reinterpret_cast<std::uintptr_t>(block);
}

[[noreturn]] void become_image(void* erased) try {
  Restore& restore = *static_cast<Restore*>(erased);
  Vdso vdso(restore.own);
  vdso.park();
  clear_address_space(own_program(), arena_range());
  map_image(restore.source, restore.index, restore.transit_bytes);
  Range saved_vdso;
  for (const image::Region& region : restore.index.regions) {
    if (region.kind == image::Region::Kind::kVdso) saved_vdso = {region.begin, region.end};
  }
  Handoff& handoff = restore.handoff;
  handoff.vdso = vdso.install(saved_vdso);
  handoff.moves = restore.source.moves.data();
  handoff.move_count = restore.source.moves.size();
  handoff.report_fd = report_fd < 0 ? static_cast<int>(arch::syscall(SYS_fcntl, 2, F_DUPFD, 3)) : report_fd;
  handoff.restorer_program = own_program();
  handoff.restorer_heap = arena_range();
  reinterpret_cast<void (*)(const Handoff*)>(restore.index.entry)(&handoff);
  std::abort();
} catch (const std::exception& failure) {
  give_up(failure);
}

// The package's program lies beside this one.
[[noreturn]] void hand_to_package(const Restore& restore) {
  const std::string own = read_link("/proc/self/exe");
  const std::string program = fmt::format("{}/belay-{}", own.substr(0, own.rfind('/')), restore.index.foreign.package);
  const std::string report = std::to_string(report_fd < 0 ? 2 : report_fd);
  execl(program.c_str(), program.c_str(), "restore", restore.source.image.c_str(), restore.handoff.text, report.c_str(),
        nullptr);
  fail_errno("cannot run {}", program);
}

[[noreturn]] void run(std::span<char*> words) {
  set_signal_mask(kAllSignals);
  const Restore* first = read_request(words);
  if (first->index.machine != arch::kMachine) {
    fail("the checkpoint was taken on {} and this host is {}", first->index.machine, arch::kMachine);
  }
  image::check_cpu(first->index.cpu_features);
  close_other_descriptors();
  fault_point("restore.begin");
  if (!first->index.foreign.package.empty()) hand_to_package(*first);

  move_arena(find_free_address(first->index, first->own));
  Restore* restore = read_request(words);
  // There may be a rank on every core, each of which also needs room for its own memory.
  restore->transit_bytes = available_memory() / (2 * sysconf(_SC_NPROCESSORS_ONLN));
  const auto stack = reinterpret_cast<std::uintptr_t>(new char[kStackBytes]) + kStackBytes;
  arch::set_thread_pointer(copy_thread_data());
  arch::belay_call_on_stack(stack, become_image, restore);
}

}  // namespace
}  // namespace belay::snapshot::restorer

int main(int count, char** words) try {
  belay::snapshot::restorer::run({words, static_cast<std::size_t>(count)});
} catch (const std::exception& failure) {
  belay::snapshot::restorer::give_up(failure);
}
