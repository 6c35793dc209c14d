#include "belay.h"

__attribute__((visibility("default"))) void mpix_debug_hold_(const char* reason, const int* all, size_t length) {
  while (length > 0 && reason[length - 1] == ' ') --length;
  belay_debug_hold(reason, length, *all);
}
