#include "snapshot/rollback/undo/programs.h"

#include <unistd.h>

#include <arch/kernel_abi.h>
#include <cstring>

#include "base/error.h"
#include "snapshot/rollback/undo/files.h"

namespace belay::snapshot::rollback {
namespace {

bool has_note_of_go(const File& file, const Elf64_Phdr& segment) {
  const auto padded = [](std::uint64_t bytes) { return (bytes + 3) / 4 * 4; };
  struct {
    Elf64_Nhdr header;
    char name[4];
  } note{};
  for (std::uint64_t at = 0;
       at < segment.p_filesz && file.read_at(segment.p_offset + at, &note, sizeof note) == sizeof note;) {
    if (std::memcmp(note.name, "Go", 3) == 0) return true;
    at += sizeof note.header + padded(note.header.n_namesz) + padded(note.header.n_descsz);
  }
  return false;
}

ProgramKind kind_of_binary(const File& file) {
  Elf64_Ehdr header{};
  file.read_at(0, &header, sizeof header);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != arch::kElfMachine) return ProgramKind::kForeign;
  std::vector<Elf64_Phdr> segments(header.e_phnum);
  file.read_at(header.e_phoff, segments.data(), segments.size() * sizeof(Elf64_Phdr));
  ProgramKind kind = ProgramKind::kStatic;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_NOTE && has_note_of_go(file, segment)) return ProgramKind::kGo;
    if (segment.p_type == PT_INTERP) kind = ProgramKind::kDynamic;
  }
  return kind;
}

bool gives_privileges(const std::string& path, const struct stat& status) {
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != arch::syscall(SYS_getuid)) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != arch::syscall(SYS_getgid)) ||
         arch::syscall(SYS_getxattr, path.c_str(), "security.capability", nullptr, 0) > 0;
}

}  // namespace

ProgramKind program_kind(const std::string& path) try {
  constexpr int kMostInterpreters = 4;  // as in the kernel, like the length of the first line
  std::string program = path;
  for (int depth = 0; depth <= kMostInterpreters; ++depth) {
    struct stat status {};
    if (arch::syscall(SYS_newfstatat, AT_FDCWD, program.c_str(), &status, 0) != 0 || !S_ISREG(status.st_mode) ||
        arch::syscall(SYS_faccessat, AT_FDCWD, program.c_str(), X_OK) != 0) {
      break;
    }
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
