#include "snapshot/restorer/vdso.h"

#include <elf.h>
#include <sys/mman.h>

#include <arch/cpu.h>
#include <arch/restorer_layout.h>
#include <cstdlib>
#include <cstring>
#include <map>

#include "base/error.h"

namespace belay::snapshot::restorer {
namespace {

// A vdso is mapped whole, section headers included.
std::map<std::string, char*> functions_of(Range vdso) {
  char* elf = reinterpret_cast<char*>(vdso.begin);
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(elf);
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(elf + header.e_shoff), header.e_shnum);
  std::map<std::string, char*> functions;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_DYNSYM) continue;
    const char* names = elf + sections[section.sh_link].sh_offset;
    const auto* symbols = reinterpret_cast<const Elf64_Sym*>(elf + section.sh_offset);
    for (const Elf64_Sym& symbol : std::span(symbols, section.sh_size / sizeof(Elf64_Sym))) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) functions[names + symbol.st_name] = elf + symbol.st_value;
    }
  }
  return functions;
}

void redirect(Range saved, Range present) {
  const std::map<std::string, char*> targets = present.size() ? functions_of(present) : decltype(targets){};
  arch::syscall(SYS_mprotect, saved.begin, saved.size(), PROT_READ | PROT_WRITE);
  for (const auto& [name, code] : functions_of(saved)) {
    const auto target = targets.find(name);
    target == targets.end() ? arch::write_return(code, -ENOSYS) : arch::write_jump(code, target->second);
  }
  arch::syscall(SYS_mprotect, saved.begin, saved.size(), PROT_READ | PROT_EXEC);
}

long reserve(std::uintptr_t address, std::size_t bytes) {
  const int placement = address ? MAP_FIXED_NOREPLACE : 0;
  return system_call(SYS_mmap, address, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | placement, -1, 0);
}

}  // namespace

Vdso::Vdso(std::span<const Mapping> own) {
  for (const Mapping& mapping : own) {
    if (mapping.is_vdso() || mapping.is_vdso_data()) parts_.push_back(mapping.range);
    if (mapping.is_vdso()) code_ = mapping.range;
  }
}

void Vdso::move_to(std::uintptr_t address) {
  const std::uintptr_t shift = address - parts_.front().begin;
  for (Range& part : parts_) {
    const std::size_t bytes = part.size();
    if (system_call(SYS_mremap, part.begin, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, part.begin + shift) < 0) {
      fail_errno("this kernel does not let a process move its vdso, which a restore needs");
    }
    part = {part.begin + shift, part.end + shift};
  }
  code_ = {code_.begin + shift, code_.end + shift};
}

void Vdso::park() {
  if (!parts_.empty()) move_to(reinterpret_cast<std::uintptr_t>(std::aligned_alloc(arch::kPageSize, span())));
}

std::uintptr_t Vdso::install(Range saved) {
  const auto at = [](Range range) { return reinterpret_cast<const void*>(range.begin); };
  if (!parts_.empty()) {
    const std::size_t data_bytes = span() - code_.size();
    if (saved.size() == code_.size() && code_.end == parts_.back().end &&
        std::memcmp(at(saved), at(code_), saved.size()) == 0 && reserve(saved.begin - data_bytes, data_bytes) > 0) {
      move_to(saved.begin - data_bytes);
      return code_.begin;
    }
    move_to(reserve(0, span()));
  }
  if (saved.size() != 0) redirect(saved, code_);
  return code_.begin;
}

}  // namespace belay::snapshot::restorer
