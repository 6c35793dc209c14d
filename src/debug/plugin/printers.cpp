// What gdb/belay_gdb.py calls. Each result lasts until the next call.
#include "base/error.h"
#include "base/export.h"
#include "debug/plugin/target.h"
#include "debug/report.h"

namespace belay::debug::plugin {
namespace {

using FetchFunction = bool (*)(Address from, void* to, std::size_t bytes);

template <class Describe>
const char* text_from(Describe describe) {
  static std::string text;
  try {
    text = describe();
  } catch (const Failure& failure) {
    text = fmt::format("<{}>", failure.what());
  }
  return text.c_str();
}

}  // namespace

// Empty for a value that names no live object of that kind.
BELAY_EXPORT const char* belay_describe_handle(FetchFunction fetch, Address layout, bool openmpi, int kind,
                                               Address value) {
  return text_from([&]() -> std::string {
    const int handle = standard_handle(value, openmpi, fetch);
    const auto wanted = static_cast<ObjectKind>(kind);
    Reader reader(fetch, layout);
    const NamedHandle* named = named_handle(handle);
    if (named && named->kind == wanted && !(wanted == ObjectKind::kComm && reader.kind_of(handle))) return named->name;
    return reader.kind_of(handle) == wanted ? reader.describe(handle) : "";
  });
}

BELAY_EXPORT const char* belay_describe_queues(FetchFunction fetch, Address layout) {
  return text_from([&] { return queue_report(Reader(fetch, layout).state(kLongestQueueShown)); });
}

}  // namespace belay::debug::plugin
