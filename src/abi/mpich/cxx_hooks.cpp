// What MPICH's C++ library needs of the C one. Belay runs the real C++ library, which is otherwise a plain client of
// the C interface, and whose classes keep their vtables in it.
//
// That library hands a user's C++ function to the C interface as if it were C, and then claims it: it names a proxy
// through which the function must be called. MPICH 5 uses the MPIX_*_x calls instead, but for attributes.
#include <atomic>

#include "abi/mpich/c_abi.h"

namespace belay::abi {
namespace {

using mpi::UserFunction;
using MpichAbi = SkinAbi<Handle>;
using Plain = CInvokers<MpichAbi, int>;

struct Claim {
  UserFunction function;
  UserFunction proxy;
  const Claim* next;
};
std::atomic<const Claim*> claims = nullptr;

// The functions of this thread's latest call. Only a key has two, and the second is the one that deletes.
thread_local UserFunction offered[2];

UserFunction proxy_of(UserFunction function) {
  for (const Claim* claim = claims.load(std::memory_order_acquire); claim; claim = claim->next)
    if (claim->function == function) return claim->proxy;
  return nullptr;
}

void claim(UserFunction function, UserFunction proxy) {
  if (!function || proxy_of(function)) return;
  auto* added = static_cast<Claim*>(allocate(1, sizeof(Claim)));
  *added = {function, proxy, claims.load()};
  while (!claims.compare_exchange_weak(added->next, added)) {
  }
}

// As wide as a file's handle.
MPI_Aint handle_in(mpi::CallbackObject object) { return foreign_number(object.handle); }

void reduce(UserFunction function, void* in, void* inout, MPI_Count count, MPI_Datatype type) {
  const UserFunction proxy = proxy_of(function);
  if (!proxy) return Plain::reduce(function, in, inout, count, type);
  call_user<void>(proxy, in, inout, static_cast<int>(count), foreign_number(type), function);
}

int handle_error(UserFunction function, mpi::CallbackObject object, int code) {
  const UserFunction proxy = proxy_of(function);
  if (!proxy) return Plain::handle_error(function, object, code);
  using Kind = mpi::CallbackObject::Kind;
  const int kind = object.kind == Kind::kComm ? 0 : object.kind == Kind::kFile ? 1 : 2;
  MPI_Aint handle = handle_in(object);
  code = foreign_error(code);
  call_user<void>(proxy, kind, &handle, &code, function);
  return standard_value(Family::error, code);
}

constexpr int kPointerAttribute = 0;

int copy_attribute(UserFunction function, mpi::CallbackObject object, int keyval, void* state,
                   const mpi::AttributeValue& in, mpi::AttributeValue& out, bool& keep) {
  const UserFunction proxy = proxy_of(function);
  if (!proxy) return Plain::copy_attribute(function, object, keyval, state, in, out, keep);
  void* copy = nullptr;
  int flag = 0;
  const int code =
      call_user<int>(proxy, function, handle_in(object), keyval, state, kPointerAttribute, in.for_c(), &copy, &flag);
  out = mpi::AttributeValue::pointer(copy);
  keep = flag != 0;
  return MpichAbi::error(code);
}

int delete_attribute(UserFunction function, mpi::CallbackObject object, int keyval, const mpi::AttributeValue& value,
                     void* state) {
  const UserFunction proxy = proxy_of(function);
  if (!proxy) return Plain::delete_attribute(function, object, keyval, value, state);
  return MpichAbi::error(
      call_user<int>(proxy, function, handle_in(object), keyval, kPointerAttribute, value.for_c(), state));
}

constexpr mpi::Invokers kClaimable = [] {
  mpi::Invokers table = Plain::kTable;
  table.reduce = reduce;
  table.handle_error = handle_error;
  table.copy_attribute = copy_attribute;
  table.delete_attribute = delete_attribute;
  return table;
}();

// A function with extra state. The core carries its address in place of a function's. It lasts as long as the process,
// since operations in flight may outlive the handle.
struct Closure {
  UserFunction function;
  void* state;
};

void reduce_with_state(UserFunction address, void* in, void* inout, MPI_Count count, MPI_Datatype type) {
  const Closure& closure = *reinterpret_cast<const Closure*>(address);
  call_user<void>(closure.function, in, inout, count, foreign_number(type), closure.state);
}

int handle_error_with_state(UserFunction address, mpi::CallbackObject object, int code) {
  const Closure& closure = *reinterpret_cast<const Closure*>(address);
  call_user<void>(closure.function, handle_in(object), foreign_error(code), closure.state);
  return code;
}

constexpr mpi::Invokers kWithState = {INT64_MAX, reduce_with_state, handle_error_with_state};

mpi::Callback closure(UserFunction function, void* state) {
  auto* made = static_cast<Closure*>(allocate(1, sizeof(Closure)));
  *made = {function, state};
  return {reinterpret_cast<UserFunction>(made), &kWithState};
}

template <class Standard, class... Arguments>
int create(int (*entry)(mpi::Callback, Arguments...), UserFunction function, void* state, Handle* result,
           auto... others) {
  Standard made = nullptr;
  const int code = entry(closure(function, state), others..., &made);
  if (made) store_handle(made, *result);
  return foreign_error(code);
}

}  // namespace

mpi::Callback claimable_callback(UserFunction function, int position) {
  offered[position] = function;
  return {function, &kClaimable};
}

BELAY_EXPORT void MPII_Op_set_cxx(Handle, UserFunction proxy) { claim(offered[0], proxy); }
BELAY_EXPORT void MPII_Errhandler_set_cxx(Handle, UserFunction proxy) { claim(offered[0], proxy); }

BELAY_EXPORT void MPII_Keyval_set_proxy(int, UserFunction copy_proxy, UserFunction delete_proxy) {
  claim(offered[0], copy_proxy);
  claim(offered[1], delete_proxy);
}

BELAY_EXPORT int MPIX_Op_create_x(UserFunction function, UserFunction, int commute, void* state, Handle* op) {
  return create<MPI_Op>(belay_MPI_Op_create_c, function, state, op, commute);
}

#define BELAY_CREATE_ERRHANDLER_X(Kind)                                                                                \
  BELAY_EXPORT int MPIX_##Kind##_create_errhandler_x(UserFunction function, UserFunction, void* state, Handle* made) { \
    return create<MPI_Errhandler>(belay_MPI_##Kind##_create_errhandler, function, state, made);                        \
  }
BELAY_CREATE_ERRHANDLER_X(Comm)
BELAY_CREATE_ERRHANDLER_X(File)
BELAY_CREATE_ERRHANDLER_X(Session)
BELAY_CREATE_ERRHANDLER_X(Win)

}  // namespace belay::abi
