// What the plug-in keeps about a debugger's images and processes.
#pragma once

#include <optional>

#include "debug/plugin/callbacks.h"
#include "debug/reader.h"

namespace belay::debug::plugin {

inline constexpr std::size_t kLongestQueueShown = 1 << 22;

inline const BasicCallbacks* debugger = nullptr;

struct ImageInfo {
  const ImageCallbacks* callbacks;

  // 0 if there is no such symbol.
  Address find(Image* image, const char* name) const {
    TargetAddress address = 0;
    return callbacks->find_symbol(image, name, &address) == 0 ? address : 0;
  }
};

struct ProcessInfo {
  Process* process;
  const ProcessCallbacks* callbacks;
  // Of the message-queue interface.
  RankState state;
  std::size_t communicator = 0;
  const std::vector<Message>* queue = nullptr;
  std::size_t operation = 0;

  Address find(const char* name) const {
    Image* image = callbacks->get_image(process);
    return debugger->get_image_info(image)->find(image, name);
  }
  Fetch fetcher() const {
    return [this](Address from, void* to, std::size_t bytes) {
      return callbacks->fetch_data(process, from, static_cast<int>(bytes), to) == 0;
    };
  }
  // Good for one stop of the process. Throws a Failure.
  Reader reader() const { return {fetcher(), find(kLayoutSymbol)}; }
};

// Cuts the text to fit.
template <std::size_t kSize>
void store_text(char (&to)[kSize], const std::string& text) {
  to[text.copy(to, kSize - 1)] = 0;
}

// A predefined handle. Open MPI's are addresses in C, and small numbers in Fortran.
struct NamedHandle {
  ObjectKind kind;
  const char* name;
  int standard;
  int mpich;
  const char* openmpi_symbol;
  int openmpi_fortran;
};
// Null for a handle that the program has made.
const NamedHandle* named_handle(int standard);

// A symbol that only a program on Open MPI's ABI has.
inline constexpr const char* kOpenMpiSymbol = "belay_openmpi_objects";

// The standard ABI's value of a C or a Fortran handle of any ABI; 0 if it is none.
int standard_handle(Address value, bool openmpi, const Fetch& fetch);
int standard_handle_of_fortran(ObjectKind kind, int value, bool openmpi);

}  // namespace belay::debug::plugin
