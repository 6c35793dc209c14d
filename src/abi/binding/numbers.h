// Every handle of the standard ABI is a small positive number in a pointer's clothes.
#pragma once

#include <cstdint>

namespace belay::abi {

inline constexpr int kFirstUserHandle = 4096;
inline constexpr int kThrowingHandler = 0x144;  // ERRORS_THROW_EXCEPTIONS in table/constants.txt

inline int number_of(const void* handle) { return static_cast<int>(reinterpret_cast<std::intptr_t>(handle)); }

template <class Handle = void*>
Handle handle_of(int number) {
  return reinterpret_cast<Handle>(static_cast<std::intptr_t>(number));
}

}  // namespace belay::abi
