#include "store/record.h"

#include <endian.h>
#include <xxhash.h>

#include <cstring>

#include "base/input_file.h"
#include "control/codec.h"

namespace belay::store {
namespace {

constexpr std::string_view kRecordMagic = "BELAYREC";
constexpr std::size_t kRecordHead = kRecordMagic.size() + sizeof kFormatVersion;

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string checksum_of(std::string_view bytes) { return bytes_of(htole64(XXH3_64bits(bytes.data(), bytes.size()))); }

}  // namespace

std::string seal(std::string_view content) {
  const std::string record = std::string(kRecordMagic).append(bytes_of(htole32(kFormatVersion))).append(content);
  return record + checksum_of(record);
}

std::string read_record(const std::string& path) {
  return read_stored_file(path, kRecordHead + control::kMaxEncodedBytes + sizeof(XXH64_hash_t));
}

std::string unseal(std::string_view record, std::string_view what) {
  if (record.size() < kRecordHead + sizeof(XXH64_hash_t)) fail("{} is cut short", what);
  const std::string_view covered = record.substr(0, record.size() - sizeof(XXH64_hash_t));
  if (!record.starts_with(kRecordMagic) || record.substr(covered.size()) != checksum_of(covered)) {
    fail("{} does not match its checksum", what);
  }
  std::uint32_t version = 0;
  std::memcpy(&version, record.data() + kRecordMagic.size(), sizeof version);
  if (le32toh(version) > kFormatVersion) {
    throw TooNew(fmt::format("{} has format {}, and this Belay reads up to {}; use the Belay that wrote it", what,
                             le32toh(version), kFormatVersion));
  }
  return std::string(covered.substr(kRecordHead));
}

}  // namespace belay::store
