// The handles interface, version 1: a draft of the MPI Forum's tools group. The objects that derive from a
// communicator are not reported, nor are the handles of MPI's former C++ bindings. Results are in memory from the
// debugger.
#include <algorithm>
#include <memory>
#include <new>

#include "base/error.h"
#include "base/export.h"
#include "debug/plugin/handles.h"
#include "debug/plugin/target.h"

namespace belay::debug::plugin {
namespace {

enum HandleResult { kSuccess, kNotFound, kNotSupported, kOutOfRange, kUnavailable, kNoMemory };
enum HandleFlag {
  kPredefined = 0x01,
  kCartesian = 0x02,
  kGraph = 0x04,
  kIntercommunicator = 0x10,
  kNullCommunicator = 0x80,
  kDistributedGraph = 0x400
};
constexpr int kBasicCapability = 0x01, kNamesCapability = 0x02;

template <class T>
T* give(const T* values, std::size_t count = 1) {
  if (count == 0) return nullptr;
  auto* memory = static_cast<T*>(debugger->allocate(count * sizeof(T)));
  if (!memory) throw std::bad_alloc();
  return std::uninitialized_copy_n(values, count, memory) - count;
}

struct FoundHandle {
  int standard;
  const NamedHandle* named;
  int fortran;
};

// `fill` makes the answer for a handle that is predefined or alive.
template <class Info, class Fill>
int query_handle(const ProcessInfo& process, ObjectKind kind, TargetAddress value, Info** result, Fill fill) try {
  Reader reader = process.reader();
  const bool openmpi = process.find(kOpenMpiSymbol) != 0;
  const int standard = standard_handle(value, openmpi, process.fetcher());
  const NamedHandle* named = named_handle(standard);
  if (named ? named->kind != kind : reader.kind_of(standard) != kind) return kNotFound;
  const int fortran = !openmpi ? static_cast<int>(value) : named ? named->openmpi_fortran : standard;
  const Info info = fill(reader, FoundHandle{standard, named, fortran});
  *result = give(&info);
  return kSuccess;
} catch (const Failure&) {
  return kUnavailable;
} catch (const std::bad_alloc&) {
  return kNoMemory;
}

int fortran_to_c(const ProcessInfo& process, ObjectKind kind, TargetAddress value, TargetAddress* result) try {
  const bool openmpi = process.find(kOpenMpiSymbol) != 0;
  const int standard = standard_handle_of_fortran(kind, static_cast<int>(value), openmpi);
  const NamedHandle* named = named_handle(standard);
  if (named ? named->kind != kind : process.reader().kind_of(standard) != kind) return kNotFound;
  *result = !openmpi ? value : named ? process.find(named->openmpi_symbol) : value << 1 | 1;
  return kSuccess;
} catch (const Failure&) {
  return kUnavailable;
}

void add_topology(const Topology& topology, CommInfo& info) {
  info.flags |= topology.kind == TopologyKind::kCartesian ? kCartesian
                : topology.kind == TopologyKind::kGraph   ? kGraph
                                                          : kDistributedGraph;
  const std::vector<std::int8_t> periods(topology.periods.begin(), topology.periods.end());
  info.dimension_count = static_cast<int>(topology.dims.size());
  info.dimensions = give(topology.dims.data(), topology.dims.size());
  info.periods = give(periods.data(), periods.size());
  info.node_count = static_cast<int>(topology.index.size());
  info.index = give(topology.index.data(), topology.index.size());
  info.edges = give(topology.edges.data(), topology.edges.size());
}

void add_attributes(const std::vector<Attribute>& attributes, CommInfo& info) {
  std::vector<AttributeInfo> pairs;
  for (const auto& [keyval, value] : attributes) {
    const std::string text = fmt::format("{:#x}", value);
    pairs.push_back({.keyval = keyval, .value = give(text.c_str(), text.size() + 1)});
  }
  info.attribute_count = static_cast<int>(pairs.size());
  info.attributes = give(pairs.data(), pairs.size());
}

CommInfo comm_info(Reader& reader, const FoundHandle& handle, TargetAddress value) {
  CommInfo info{.flags = handle.named ? kPredefined : 0, .c_handle = value, .fortran_handle = handle.fortran};
  info.request_count = info.window_count = info.file_count = kNotSupported;
  if (!reader.kind_of(handle.standard)) {
    store_text(info.name, handle.named->name);
    info.flags |= std::string_view(handle.named->name) == "MPI_COMM_NULL" ? kNullCommunicator : 0;
    return info;
  }
  const Communicator comm = reader.communicator(handle.standard);
  store_text(info.name, comm.name);
  info.rank = comm.rank;
  info.size = info.local_count = comm.size;
  info.local_ranks = give(reader.local_group(handle.standard).data(), comm.size);
  if (const std::optional<Topology> topology = reader.topology(handle.standard)) add_topology(*topology, info);
  add_attributes(reader.attributes(handle.standard), info);
  if (!comm.inter) return info;
  info.flags |= kIntercommunicator;
  info.remote_count = comm.peer_count;
  info.remote_ranks = give(comm.job_ranks().data(), comm.peer_count);
  return info;
}

}  // namespace

extern "C" {
#pragma GCC visibility push(default)
char mpidbg_dll_is_big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
char mpidbg_dll_bitness = 8 * sizeof(void*);
int mpidbg_comm_capabilities = kBasicCapability | kNamesCapability;
int mpidbg_errhandler_capabilities = kBasicCapability | kNamesCapability;
int mpidbg_request_capabilities = kBasicCapability;
int mpidbg_status_capabilities = kBasicCapability;
// The same name has another value in each ABI.
void* mpidbg_comm_name_map = nullptr;
void* mpidbg_errhandler_name_map = nullptr;
#pragma GCC visibility pop
}

BELAY_EXPORT int mpidbg_init_once(const BasicCallbacks* callbacks) {
  debugger = callbacks;
  return kSuccess;
}
BELAY_EXPORT int mpidbg_interface_version_compatibility() { return 1; }
BELAY_EXPORT const char* mpidbg_version_string() { return "Belay's MPI handles"; }
BELAY_EXPORT int mpidbg_dll_taddr_width() { return sizeof(TargetAddress); }

BELAY_EXPORT int mpidbg_init_per_image(Image* image, const ImageCallbacks* callbacks, HandleTypes* types) {
  if (ImageInfo{callbacks}.find(image, kLayoutSymbol) == 0) return kNotSupported;
  debugger->put_image_info(image, new ImageInfo{callbacks});
  *types = {};
  std::ranges::transform(kHandleTypeNames, types->c,
                         [&](const char* name) { return callbacks->find_type(image, name, 'c'); });
  return kSuccess;
}
BELAY_EXPORT void mpidbg_finalize_per_image(Image*, ImageInfo* info) { delete info; }

BELAY_EXPORT int mpidbg_init_per_process(Process* process, const ProcessCallbacks* callbacks, HandleTypes*) {
  debugger->put_process_info(process, new ProcessInfo{process, callbacks});
  return kSuccess;
}
BELAY_EXPORT void mpidbg_finalize_per_process(Process*, ProcessInfo* info) { delete info; }

#define BELAY_HANDLE_CALL(name, ...) BELAY_EXPORT int name(Image*, ImageInfo*, Process*, __VA_ARGS__)

BELAY_HANDLE_CALL(mpidbg_comm_query, ProcessInfo* process, TargetAddress value, CommInfo** result) {
  return query_handle(*process, ObjectKind::kComm, value, result,
                      [&](Reader& reader, const FoundHandle& handle) { return comm_info(reader, handle, value); });
}

BELAY_HANDLE_CALL(mpidbg_errhandler_query, ProcessInfo* process, TargetAddress value, ErrorHandlerInfo** result) {
  return query_handle(*process, ObjectKind::kErrorHandler, value, result,
                      [&](Reader& reader, const FoundHandle& handle) {
                        ErrorHandlerInfo info{.flags = handle.named ? kPredefined : 0,
                                              .c_handle = value,
                                              .fortran_handle = handle.fortran,
                                              .user_count = kNotSupported};
                        if (handle.named) store_text(info.name, handle.named->name);
                        if (!handle.named) info.function = reader.handler_function(handle.standard);
                        return info;
                      });
}

BELAY_HANDLE_CALL(mpidbg_request_query, ProcessInfo* process, TargetAddress value, RequestInfo** result) {
  return query_handle(*process, ObjectKind::kRequest, value, result, [&](Reader&, const FoundHandle& handle) {
    return RequestInfo{handle.named ? kPredefined : 0, value, handle.fortran};
  });
}

BELAY_HANDLE_CALL(mpidbg_comm_f2c, ProcessInfo* process, TargetAddress value, TargetAddress* result) {
  return fortran_to_c(*process, ObjectKind::kComm, value, result);
}
BELAY_HANDLE_CALL(mpidbg_errhandler_f2c, ProcessInfo* process, TargetAddress value, TargetAddress* result) {
  return fortran_to_c(*process, ObjectKind::kErrorHandler, value, result);
}
BELAY_HANDLE_CALL(mpidbg_request_f2c, ProcessInfo* process, TargetAddress value, TargetAddress* result) {
  return fortran_to_c(*process, ObjectKind::kRequest, value, result);
}

// The draft gives a status no content but this. MPI_STATUS_IGNORE is 1 in MPICH's ABI, and null in the others.
BELAY_HANDLE_CALL(mpidbg_status_query, ProcessInfo*, TargetAddress address, StatusInfo** result) try {
  const StatusInfo info{address <= 1 ? kPredefined : 0};
  *result = give(&info);
  return kSuccess;
} catch (const std::bad_alloc&) {
  return kNoMemory;
}

BELAY_EXPORT int mpidbg_status_f2c() { return kNotSupported; }
BELAY_EXPORT int mpidbg_status_cxx2c() { return kNotSupported; }
BELAY_EXPORT int mpidbg_comm_cxx2c() { return kNotSupported; }
BELAY_EXPORT int mpidbg_errhandler_cxx2c() { return kNotSupported; }
BELAY_EXPORT int mpidbg_request_cxx2c() { return kNotSupported; }

}  // namespace belay::debug::plugin
