#include "abi/fortran/arguments.h"

#include <algorithm>
#include <cstring>

namespace belay::abi {

void* fortran_attached_buffer(void* buffer) { return kSentinels.automatic.is(buffer) ? MPI_BUFFER_AUTOMATIC : buffer; }

int* fortran_weights(int* weights) {
  if (kSentinels.unweighted.is(weights)) return MPI_UNWEIGHTED;
  return kSentinels.weights_empty.is(weights) ? MPI_WEIGHTS_EMPTY : weights;
}

FortranInput::FortranInput(const char* text, std::size_t length, Trim trim) : text_(length + 1) {
  const char* end = text + length;
  while (end != text && end[-1] == ' ') --end;
  while (trim == Trim::both && text != end && *text == ' ') ++text;
  *std::copy(text, end, text_.data()) = '\0';
}

FortranOutput::FortranOutput(char* variable, std::size_t length, int longest_result, int* result_length)
    : variable_(variable),
      length_(length),
      result_length_(result_length),
      text_(std::size_t{2} + std::max(longest_result, 0)) {
  mark_unwritten(text_.data());
}

FortranOutput::~FortranOutput() {
  if (is_unwritten(text_.data())) return;
  const std::size_t used = strnlen(text_.data(), length_);
  std::memcpy(variable_, text_.data(), used);
  std::memset(variable_ + used, ' ', length_ - used);
  if (result_length_) *result_length_ = static_cast<int>(used);
}

}  // namespace belay::abi
