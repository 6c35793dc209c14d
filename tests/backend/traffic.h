#pragma once

#include "transport/backend/backend.h"

// Every rank floods every other with frames and payloads, and checks all that it gets. Throws a Failure.
void exchange_traffic(belay::transport::Backend& backend, int rank, int size);
