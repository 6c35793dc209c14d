// Making and freeing windows, and what a program can ask of one or keep with it.

#include "mpi/api.h"
#include "mpi/env/memory.h"
#include "mpi/info/text.h"
#include "mpi/rma/window.h"

namespace belay::mpi {
namespace {

using rma::Window;

constexpr Hints::Known kWindowHints[] = {
    {"no_locks", "false"},
    {"accumulate_ordering", "rar,raw,war,waw"},
    {"accumulate_ops", "same_op_no_op"},
    {"mpi_accumulate_granularity", "0"},
    {"same_size", "false"},
    {"same_disp_unit", "false"},
    {"alloc_shared_noncontig", "false"},
    {"mpi_minimum_memory_alignment", nullptr},
    {"mpi_assert_memory_alloc_kinds", nullptr},
};

Window& create_window(int flavor, void* base, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm,
                      MPI_Win* win) {
  Comm& parent = intracommunicator(comm);
  Hints hints;
  hints.adopt(Hints::of(info), kWindowHints);
  MPI_Win& result = required(win, "win");
  if (size < 0) error(MPI_ERR_SIZE, "the size is {}; it must not be negative", size);
  if (disp_unit <= 0) error(MPI_ERR_DISP, "the displacement unit is {}; it must be positive", disp_unit);
  const bool packed = flavor == MPI_WIN_FLAVOR_SHARED && !hints.is_true("alloc_shared_noncontig");
  const Ref<Window> window =
      make<Window>(parent, flavor, base, rma::Segment{size, disp_unit, packed ? 1 : wanted_alignment(hints)});
  window->hints = std::move(hints);
  result = window->publish();
  return *window;
}

void require_dynamic(MPI_Win win) {
  if (Window::from(win).flavor() != MPI_WIN_FLAVOR_DYNAMIC)
    error(MPI_ERR_RMA_FLAVOR, "the window is not from MPI_Win_create_dynamic");
}

}  // namespace

void api::Win_create(void* base, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm, MPI_Win* win) {
  if (!base && size > 0) error(MPI_ERR_ARG, "the base is null but the size is {}", size);
  create_window(MPI_WIN_FLAVOR_CREATE, base, size, disp_unit, info, comm, win);
}

void api::Win_allocate(MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm, void* baseptr, MPI_Win* win) {
  void*& base = required(static_cast<void**>(baseptr), "baseptr");
  base = create_window(MPI_WIN_FLAVOR_ALLOCATE, nullptr, size, disp_unit, info, comm, win).base();
}

void api::Win_allocate_shared(MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm, void* baseptr,
                              MPI_Win* win) {
  void*& base = required(static_cast<void**>(baseptr), "baseptr");
  base = create_window(MPI_WIN_FLAVOR_SHARED, nullptr, size, disp_unit, info, comm, win).base();
}

void api::Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win* win) {
  create_window(MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, 0, 1, info, comm, win);
}

// A target serves any of its addresses, so there is nothing to register. Coarray runtimes rely on that with MPICH: they
// follow pointer components into memory that they never attached.
void api::Win_attach(MPI_Win win, void* /*base*/, MPI_Aint size) {
  require_dynamic(win);
  if (size < 0) error(MPI_ERR_SIZE, "the size is {}; it must not be negative", size);
}

void api::Win_detach(MPI_Win win, const void* /*base*/) { require_dynamic(win); }

void api::Win_free(MPI_Win* win) {
  Window& window = Window::from(required(win, "win"));
  window.close();
  window.withdraw();
  *win = MPI_WIN_NULL;
}

void api::Win_shared_query(MPI_Win win, int rank, MPI_Aint* size, MPI_Aint* disp_unit, void* baseptr) {
  const Window& window = Window::from(win);
  if (window.flavor() == MPI_WIN_FLAVOR_DYNAMIC) error(MPI_ERR_RMA_FLAVOR, "a dynamic window has no memory to share");
  if (rank == MPI_PROC_NULL) {
    rank = 0;
    while (rank + 1 < window.comm().size() && window.memory_of(rank).empty()) ++rank;
  }
  window.check_rank(rank);
  required(size, "size") = std::ssize(window.memory_of(rank));
  required(disp_unit, "disp_unit") = window.segment(rank).disp_unit;
  required(static_cast<void**>(baseptr), "baseptr") = window.memory_of(rank).data();
}

void api::Win_get_group(MPI_Win win, MPI_Group* group) {
  Group& members = Window::from(win).comm().group();
  MPI_Group& result = required(group, "group");
  result = members.publish();
}

void api::Win_set_info(MPI_Win win, MPI_Info info) { Window::from(win).hints.adopt(Hints::of(info), kWindowHints); }

void api::Win_get_info(MPI_Win win, MPI_Info* info_used) {
  Hints used = Window::from(win).hints.with_presets(kWindowHints);
  used.set(kMemoryKindsKey, kMemoryKinds);
  MPI_Info& result = required(info_used, "info_used");
  result = used.publish();
}

void api::Win_set_name(MPI_Win win, const char* win_name) {
  Window& window = Window::from(win);
  window.label = object_name(win_name);
}

void api::Win_get_name(MPI_Win win, char* win_name, int* resultlen) {
  return_text(win == MPI_WIN_NULL ? std::string_view("MPI_WIN_NULL") : Window::from(win).label, win_name,
              MPI_MAX_OBJECT_NAME, resultlen);
}

void api::Win_create_keyval(Callback win_copy_attr_fn, Callback win_delete_attr_fn, int* win_keyval,
                            void* extra_state) {
  create_keyval(Kind::win, win_copy_attr_fn, win_delete_attr_fn, win_keyval, extra_state);
}

void api::Win_free_keyval(int* win_keyval) { free_keyval(Kind::win, win_keyval); }

void api::Win_set_attr(MPI_Win win, int win_keyval, void* attribute_val) {
  Window::from(win).attributes.set(win, win_keyval, AttributeValue::pointer(attribute_val));
}

void api::Win_set_attr_fortran(MPI_Win win, int keyval, MPI_Aint value) {
  Window::from(win).attributes.set(win, keyval, AttributeValue::integer(value));
}

void api::Win_get_attr(MPI_Win win, int win_keyval, void* attribute_val, int* flag) {
  report_attribute(Window::from(win).find_attribute(win_keyval), attribute_val, flag);
}

void api::Win_get_attr_fortran(MPI_Win win, int keyval, MPI_Aint* value, int* flag) {
  report_attribute_fortran(Window::from(win).find_attribute(keyval), value, flag);
}

void api::Win_delete_attr(MPI_Win win, int win_keyval) { Window::from(win).attributes.erase(win, win_keyval); }

}  // namespace belay::mpi
