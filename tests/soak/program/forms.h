// Runs a collective in one of its three forms.
#pragma once

#include "step.h"

namespace soak {

template <class Blocking, class Nonblocking, class Persistent, class... Arguments>
void in_some_form(Step& step, Blocking blocking, Nonblocking nonblocking, Persistent persistent,
                  Arguments... arguments) {
  MPI_Request request = MPI_REQUEST_NULL;
  step.dawdle();
  switch (step.shared.below(4)) {
    case 0:
      nonblocking(arguments..., &request);
      step.complete(request);
      break;
    case 1:
      persistent(arguments..., MPI_INFO_NULL, &request);
      MPI_Start(&request);
      step.complete(request);
      MPI_Request_free(&request);
      break;
    default: blocking(arguments...);
  }
}

}  // namespace soak
