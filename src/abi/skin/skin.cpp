#include "abi/skin/skin.h"

#include <algorithm>
#include <cstring>

namespace belay::abi {

int query_in_c(mpi::UserFunction function, void* state, MPI_Status* status) {
  const auto query = [&](int* foreign) { return call_user<int>(function, state, foreign); };
  return standard_value(Family::error, with_foreign_status(*status, query));
}

CText::CText(char* foreign, int foreign_size, int standard_size, int* length)
    : foreign_(foreign), foreign_size_(foreign_size), length_(length), text_(standard_size) {
  mark_unwritten(text_.data());
}

CText::~CText() {
  const char* text = text_.data();
  if (!foreign_ || is_unwritten(text)) return;
  const int length = static_cast<int>(strnlen(text, foreign_size_ - 1));
  std::memcpy(foreign_, text, length);
  foreign_[length] = '\0';
  if (length_) *length_ = std::min(*length_, length);
}

}  // namespace belay::abi
