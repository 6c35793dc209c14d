#include "transport/backend/mpi_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdarg>

namespace belay::transport {
namespace {

using ShowHelp = int (*)(const char* file, const char* topic, int with_header, ...);
using ShowHelpFromList = int (*)(const char* file, const char* topic, int with_header, va_list arguments);
ShowHelpFromList show_help_from_list = nullptr;

int show_help_selectively(const char* file, const char* topic, int with_header, ...) {
  if (std::string_view(topic) == "peer hung up") return 0;
  va_list arguments;
  va_start(arguments, with_header);
  const int result = show_help_from_list(file, topic, with_header, arguments);
  va_end(arguments);
  return result;
}

// Open MPI says at length that the job is about to fail whenever a peer closes its socket, which here is routine and is
// Belay's to report. Its other messages are wanted, and no setting picks out one; but it prints through a pointer.
void hush_lost_peers(const guest::Linker& linker, void* library) {
  auto* show = static_cast<ShowHelp*>(linker.dlsym(library, "opal_show_help"));
  const auto* show_from_list = static_cast<ShowHelpFromList*>(linker.dlsym(library, "opal_show_vhelp"));
  if (show == nullptr || show_from_list == nullptr) return;
  show_help_from_list = *show_from_list;
  *show = show_help_selectively;
}

}  // namespace

void MpiLibrary::give_up(std::string_view first, std::string_view second) {
  std::size_t length = 0;
  for (const std::string_view part : {first, second}) {
    length += part.copy(complaint_ + length, sizeof complaint_ - 1 - length);
  }
  complaint_[length] = '\0';
  std::replace(complaint_, complaint_ + length, '\n', ' ');
  guest::Guest::give_up(complaint_);
}

void MpiLibrary::give_up_on(int code) {
  char text[1024] = {};  // no library's MPI_MAX_ERROR_STRING is longer
  int length = 0;
  error_string_(code, text, &length);
  give_up("reported an error: ", text);
}

template <class Function>
void MpiLibrary::find(Function& function, const char* name) {
  function = reinterpret_cast<Function>(linker_->dlsym(library_, name));
  if (function == nullptr) give_up("lacks ", name);
}

// Sets the constants, and returns MPI_ERRORS_RETURN.
MpiLibrary::Handle MpiLibrary::choose_abi() {
  const auto symbol = [&](const char* name) { return reinterpret_cast<Handle>(linker_->dlsym(library_, name)); };
  int major = -1;
  int minor = -1;
  if (const Handle query = symbol("MPI_Abi_get_version")) reinterpret_cast<int (*)(int*, int*)>(query)(&major, &minor);
  if (major >= 1) {
    world_ = 0x101;
    byte_ = 0x247;
    any_tag_ = -2;
    return 0x143;
  }
  if ((world_ = symbol("ompi_mpi_comm_world")) != 0) {
    abi_ = Abi::kOpenMpi;
    byte_ = symbol("ompi_mpi_byte");
    ended_send_ = symbol("ompi_request_empty");
    return symbol("ompi_mpi_errors_return");
  }
  abi_ = Abi::kMpich;
  world_ = 0x44000000;
  byte_ = 0x4c00010d;
  no_status_ = reinterpret_cast<void*>(1);
  any_source_ = -2;
  return 0x54000001;
}

void MpiLibrary::load_and_initialise(const guest::Linker& linker, const char* path) {
  linker_ = &linker;
  // Global, because the plug-ins of some libraries are not linked against them.
  library_ = linker.dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
  if (library_ == nullptr) give_up("could not be loaded: ", linker.dlerror());

  int (*init)(int*, char***) = nullptr;
  int (*set_errhandler)(Handle, Handle) = nullptr;
  int (*comm_dup)(Handle, Handle*) = nullptr;
  int (*comm_rank)(Handle, int*) = nullptr;
  int (*comm_size)(Handle, int*) = nullptr;
  int (*get_version)(char*, int*) = nullptr;
  find(init, "MPI_Init");
  find(set_errhandler, "MPI_Comm_set_errhandler");
  find(comm_dup, "MPI_Comm_dup");
  find(comm_rank, "MPI_Comm_rank");
  find(comm_size, "MPI_Comm_size");
  find(get_version, "MPI_Get_library_version");
  find(error_string_, "MPI_Error_string");
  find(isend_, "MPI_Isend");
  find(issend_, "MPI_Issend");
  find(irecv_, "MPI_Irecv");
  find(test_, "MPI_Test");
  find(testsome_, "MPI_Testsome");
  find(get_count_, "MPI_Get_count");
  const Handle errors_return = choose_abi();

  // MPI_THREAD_SINGLE is the truth as the library sees it: every caller borrows this thread's identity.
  check(init(nullptr, nullptr));
  check(set_errhandler(world_, errors_return));
  check(comm_dup(world_, &payload_world_));
  check(comm_rank(world_, &rank_));
  check(comm_size(world_, &size_));
  int length = 0;
  check(get_version(version_, &length));
  // Only in these is it known to be a pointer.
  const std::string_view version(version_);
  if (version.starts_with("Open MPI v4.") || version.starts_with("Open MPI v5.")) hush_lost_peers(linker, library_);
}

std::string short_version(std::string_view version) {
  constexpr std::string_view kSeparators = " \t:";
  std::string_view rest = version.substr(0, version.find_first_of(",\n"));
  std::string name;
  while (rest.find_first_not_of(kSeparators) != std::string_view::npos) {
    rest.remove_prefix(rest.find_first_not_of(kSeparators));
    std::string_view word = rest.substr(0, rest.find_first_of(kSeparators));
    rest.remove_prefix(word.size());
    if (word == "Version") continue;
    const std::size_t first_digit = word.find_first_of("0123456789");
    const bool is_number = first_digit == 0 || (first_digit == 1 && word[0] == 'v');
    name.append(name.empty() ? "" : " ").append(is_number ? word.substr(first_digit) : word);
    if (is_number) break;
  }
  return name;
}

}  // namespace belay::transport
