// Lists the members of a struct that is sent or stored; control/codec.h does the encoding. Members are identified by
// position, so a released struct only ever gains members at its end.
#pragma once

#include <tuple>

#define BELAY_FIELDS(...)                         \
  auto fields() { return std::tie(__VA_ARGS__); } \
  auto fields() const { return std::tie(__VA_ARGS__); }
