#include "snapshot/rollback/undo/programs.h"

#include <unistd.h>

#include <arch/inline_calls.h>
#include <arch/kernel_abi.h>

#include "base/error.h"
#include "snapshot/rollback/undo/calls.h"

namespace belay::snapshot::rollback {
namespace {

// Those that have others do their work.
constexpr std::pair<std::string_view, ProgramKind> kKindByName[] = {
    {"ssh", ProgramKind::kRemoteShell},      {"rsh", ProgramKind::kRemoteShell},
    {"srun", ProgramKind::kRemoteShell},     {"sbatch", ProgramKind::kSubmitter},
    {"qsub", ProgramKind::kSubmitter},       {"bsub", ProgramKind::kSubmitter},
    {"at", ProgramKind::kSubmitter},         {"condor_submit", ProgramKind::kSubmitter},
    {"systemd-run", ProgramKind::kSubmitter}};

bool may_change_files(const arch::InlineCall& call) {
  // Allocators map memory by themselves, and terminals are asked for their size.
  return !call.number || (has_effects(*call.number) && call.number != SYS_mmap && call.number != SYS_ioctl);
}

ProgramKind kind_of_binary(const File& file) {
  Elf64_Ehdr header{};
  file.read_at(0, &header, sizeof header);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != arch::kElfMachine) return ProgramKind::kForeign;
  std::vector<Elf64_Phdr> segments(header.e_phnum);
  file.read_at(header.e_phoff, segments.data(), segments.size() * sizeof(Elf64_Phdr));
  const auto has_own_calls = [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
           changes_files_itself(file, Span::of(segment.p_offset, segment.p_filesz));
  };
  const bool is_dynamic = std::ranges::count(segments, PT_INTERP, &Elf64_Phdr::p_type) != 0;
  return is_dynamic && std::ranges::none_of(segments, has_own_calls) ? ProgramKind::kDynamic
                                                                     : ProgramKind::kSelfReliant;
}

bool gives_privileges(const std::string& path, const struct stat& status) {
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != arch::syscall(SYS_getuid)) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != arch::syscall(SYS_getgid)) ||
         arch::syscall(SYS_getxattr, path.c_str(), "security.capability", nullptr, 0) > 0;
}

}  // namespace

bool changes_files_itself(const File& file, Span code) try {
  constexpr std::size_t kContext = arch::kInlineCallContext;
  constexpr std::size_t kStride = 64 << 10;
  std::vector<std::uint8_t> buffer(kContext + kStride + kContext);
  for (std::uint64_t at = code.begin; at < code.end; at += kStride) {
    const Span piece = Span{at - std::min<std::uint64_t>(at, kContext), at + kStride + kContext}.within(code);
    const std::span bytes(buffer.data(), file.read_at(piece.begin, buffer.data(), piece.size()));
    if (bytes.empty()) break;
    for (auto call = arch::next_inline_call(bytes, at - piece.begin); call;
         call = arch::next_inline_call(bytes, call->offset + 1)) {
      if (may_change_files(*call)) return true;
    }
  }
  return false;
} catch (const Failure&) {
  return false;  // nor could it be run
}

ProgramKind program_kind(const std::string& path) try {
  constexpr int kMostInterpreters = 4;  // as in the kernel, like the length of the first line
  std::string program = path;
  for (int depth = 0; depth <= kMostInterpreters; ++depth) {
    struct stat status {};
    if (arch::syscall(SYS_newfstatat, AT_FDCWD, program.c_str(), &status, 0) != 0 || !S_ISREG(status.st_mode) ||
        arch::syscall(SYS_faccessat, AT_FDCWD, program.c_str(), X_OK) != 0) {
      break;
    }
    const auto* named = std::ranges::find(kKindByName, program.substr(program.rfind('/') + 1),
                                          &std::pair<std::string_view, ProgramKind>::first);
    if (named != std::end(kKindByName)) return named->second;
    const std::optional<File> file = File::try_open(program, O_RDONLY);
    if (!file) return ProgramKind::kPrivileged;
    std::string start(256, '\0');
    start.resize(file->read_at(0, start.data(), start.size()));
    if (start.starts_with(ELFMAG))
      return gives_privileges(program, status) ? ProgramKind::kPrivileged : kind_of_binary(*file);
    const std::size_t name = start.find_first_not_of(" \t", 2);
    if (!start.starts_with("#!") || name == start.npos) break;
    program = start.substr(name, start.find_first_of(" \t\n", name) - name);
  }
  return ProgramKind::kNone;
} catch (const Failure&) {
  return ProgramKind::kNone;
}

}  // namespace belay::snapshot::rollback
