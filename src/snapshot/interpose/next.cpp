#include "snapshot/interpose/next.h"

#include <dlfcn.h>

#include <atomic>
#include <iterator>

namespace belay::snapshot {
namespace {

#define BELAY_NEXT_NAME(name) #name,
constexpr const char* kNextNames[] = {BELAY_NEXT_FUNCTIONS(BELAY_NEXT_NAME)};
constinit std::atomic<void*> next_functions[std::size(kNextNames)] = {};

// Before glibc 2.36, dlsym(RTLD_NEXT) finds the oldest version of a symbol. For these that has other parameters.
const char* needed_version(Next which) {
  if (which == Next::sched_getaffinity || which == Next::sched_setaffinity) return "GLIBC_2.3.4";
  if (which == Next::realpath) return "GLIBC_2.3";
  const bool changed = which == Next::timer_create || which == Next::timer_settime || which == Next::pthread_kill ||
                       which == Next::pthread_getaffinity_np || which == Next::pthread_setaffinity_np;
  return !changed ? nullptr : which == Next::pthread_getaffinity_np ? "GLIBC_2.32" : "GLIBC_2.34";
}

}  // namespace

void* next_function(Next which) {
  const auto index = static_cast<std::size_t>(which);
  void* function = next_functions[index].load(std::memory_order_relaxed);
  if (function) return function;
  const char* version = needed_version(which);
  function = version ? dlvsym(RTLD_NEXT, kNextNames[index], version) : dlsym(RTLD_NEXT, kNextNames[index]);
  next_functions[index].store(function, std::memory_order_relaxed);
  return function;
}

void look_up_next_functions() {
  for (std::size_t index = 0; index < std::size(kNextNames); ++index) next_function(static_cast<Next>(index));
}

}  // namespace belay::snapshot
