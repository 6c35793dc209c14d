#pragma once

#include "mpi/op/op.h"

namespace belay::mpi {

struct PredefinedKernels {
  KernelTable sum, product, minimum, maximum;
  KernelTable bit_and, bit_or, bit_xor;
  KernelTable logical_and, logical_or, logical_xor;
  KernelTable minimum_location, maximum_location;
};

// Fills empty tables with the kernels that suit this CPU.
void choose_kernels(PredefinedKernels& tables);

}  // namespace belay::mpi
