#include "abi/skin/skin.h"

#include <algorithm>
#include <cstring>

namespace belay::abi {
namespace {

constexpr char kUnwritten = '\xff';

}  // namespace

int query_in_c(mpi::UserFunction function, void* state, MPI_Status* status) {
  alignas(MPI_Count) int foreign[MPI_F_STATUS_SIZE] = {};
  store_status(*status, foreign);
  const int code = call_user<int>(function, state, foreign);
  *status = load_status(foreign);
  return standard_value(Family::error, code);
}

CText::CText(char* foreign, int foreign_size, int standard_size, int* length)
    : foreign_(foreign), foreign_size_(foreign_size), length_(length), text_(standard_size) {
  text_.data()[0] = kUnwritten;
  text_.data()[1] = '\0';
}

CText::~CText() {
  const char* text = text_.data();
  if (!foreign_ || (text[0] == kUnwritten && !text[1])) return;
  const int length = static_cast<int>(strnlen(text, foreign_size_ - 1));
  std::memcpy(foreign_, text, length);
  foreign_[length] = '\0';
  if (length_) *length_ = std::min(*length_, length);
}

}  // namespace belay::abi
