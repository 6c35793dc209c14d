#include "mpi/datatype/external32.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "arch/floats.h"
#include "mpi/datatype/recipe.h"

namespace belay::mpi {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t kConversionBytes = 8192;

// Turns the numbers of one primitive type around.
class NumberFormat {
 public:
  explicit NumberFormat(const Datatype& primitive)
      : parts_(parts_of(primitive.scalar())),
        native_(primitive.size() / parts_),
        external_(primitive.definition().external_size / parts_),
        signed_(primitive.scalar() == Scalar::int64),
        long_double_(primitive.scalar() == Scalar::long_double || primitive.scalar() == Scalar::long_double_complex) {}

  void encode(const std::byte* in, std::byte* out, std::size_t count) const {
    if (swap_words(in, out, count)) return;
    for (count *= parts_; count != 0; --count, in += native_, out += external_) {
      std::byte number[16];
      std::memcpy(number, in, native_);
      if (long_double_) {
        const arch::Quad quad = std::bit_cast<long double>(number);
        std::memcpy(number, &quad, sizeof quad);
      }
      std::reverse_copy(number, number + external_, out);
    }
  }

  void decode(const std::byte* in, std::byte* out, std::size_t count) const {
    if (swap_words(in, out, count)) return;
    for (count *= parts_; count != 0; --count, in += external_, out += native_) {
      std::byte number[16];
      std::memset(number, signed_ && in[0] >= std::byte{0x80} ? 0xff : 0, sizeof number);
      std::reverse_copy(in, in + external_, number);
      if (long_double_) {
        const auto value = static_cast<long double>(std::bit_cast<arch::Quad>(number));
        std::memset(number, 0, sizeof number);
        std::memcpy(number, &value, arch::kLongDoubleBytes);
      }
      std::memcpy(out, number, native_);
    }
  }

 private:
  template <class Word>
  static void swap_each(const std::byte* in, std::byte* out, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      Word word;
      std::memcpy(&word, in + i * sizeof word, sizeof word);
      word = static_cast<Word>(__builtin_bswap64(word) >> (64 - 8 * sizeof word));
      std::memcpy(out + i * sizeof word, &word, sizeof word);
    }
  }

  // The usual formats, which need only their bytes reversed.
  bool swap_words(const std::byte* in, std::byte* out, std::size_t count) const {
    switch (native_ == external_ ? native_ : 0) {
      case 1: std::memcpy(out, in, count); return true;
      case 4: swap_each<std::uint32_t>(in, out, count * parts_); return true;
      case 8: swap_each<std::uint64_t>(in, out, count * parts_); return true;
      default: return false;
    }
  }

  std::size_t parts_;
  std::size_t native_;
  std::size_t external_;
  bool signed_;
  bool long_double_;
};

// Calls `convert(primitive, count, piece)` with no more primitives than fit in `piece`, until it returns false.
template <class Convert>
void in_pieces(const channel::Buffer& memory, const Datatype& type, Convert convert) {
  if (memory.bytes == 0) return;
  std::byte piece[kConversionBytes];
  for_each_primitive(type, memory.bytes / type.size(), [&](const Datatype& primitive, MPI_Count count) {
    const MPI_Count most = sizeof piece / primitive.size();
    for (; count > 0; count -= most) {
      if (!convert(primitive, std::min(count, most), piece)) return false;
    }
    return true;
  });
}

}  // namespace

void to_external32(const channel::Buffer& memory, const Datatype& type, std::byte* out) {
  std::size_t position = 0;
  in_pieces(memory, type, [&](const Datatype& primitive, std::size_t count, std::byte* piece) {
    memory.read(position, piece, count * primitive.size());
    NumberFormat(primitive).encode(piece, out, count);
    position += count * primitive.size();
    out += count * primitive.definition().external_size;
    return true;
  });
}

std::size_t from_external32(std::span<const std::byte> in, const channel::Buffer& memory, const Datatype& type) {
  std::size_t position = 0;
  in_pieces(memory, type, [&](const Datatype& primitive, std::size_t wanted, std::byte* piece) {
    const std::size_t width = primitive.definition().external_size;
    const std::size_t count = std::min(wanted, in.size() / width);
    NumberFormat(primitive).decode(in.data(), piece, count);
    memory.write(position, piece, count * primitive.size());
    position += count * primitive.size();
    in = in.subspan(count * width);
    return count == wanted;
  });
  return position;
}

}  // namespace belay::mpi
