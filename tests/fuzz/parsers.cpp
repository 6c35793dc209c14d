// A libFuzzer target for the parsers that Belay has of its own. The first byte chooses one. Each may refuse its input
// with a Failure; anything else, from a sanitizer's report to another exception, is a fault. See run.sh.
#include <cstdint>

#include "base/error.h"
#include "cli/command.h"
#include "control/codec.h"
#include "control/rank_messages.h"
#include "runtime/launch/hosts/slurm.h"
#include "runtime/launch/notes.h"
#include "runtime/launch/system/text.h"
#include "runtime/pmi/pmi1.h"
#include "runtime/protocol/messages.h"
#include "store/image/file.h"
#include "store/image/index.h"
#include "store/manifest.h"

namespace belay {
namespace {

// Whatever decodes must encode to something that decodes to the same.
template <class Value>
void fuzz_codec(std::string_view input) {
  const std::string once = control::encode(control::decode<Value>(input));
  BELAY_ASSERT(control::encode(control::decode<Value>(once)) == once);
}

void fuzz_slurm(std::string_view input) {
  const std::vector<std::string_view> parts = launch::split(input, " ");
  if (parts.size() == 2) launch::parse_slurm_hosts(parts[0], parts[1]);
}

void fuzz_pmi(std::string_view input) {
  std::vector<std::string> news;
  const auto barrier = [&](std::string put) { news.push_back(std::move(put)); };
  runtime::pmi::Pmi1 server("job", {0, 0, 1}, 0, {[](int, const std::string&) {}, [](int) {}, barrier});
  for (const std::string_view line : launch::split(input, "\n")) {
    server.on_request(line[0] & 1, line.substr(1));
    if (!news.empty()) server.leave_barrier(std::exchange(news, {}));
  }
}

// The input is laid over a sound index, and the checksum mended, or nothing would get past that.
void fuzz_image_index(std::string_view input) {
  namespace image = store::image;
  std::string bytes = image::encode(image::Index{});
  bytes.resize(bytes.size() - sizeof(std::uint64_t));
  bytes.resize(std::max(bytes.size(), input.size()));
  for (std::size_t i = 0; i < input.size(); ++i) bytes[i] ^= input[i];
  const std::uint64_t sum = image::checksum(bytes);
  image::decode_index(bytes.append(reinterpret_cast<const char*>(&sum), sizeof sum), "index");
}

constexpr void (*kParsers[])(std::string_view) = {
    [](std::string_view input) { launch::parse_hostfile(input, "hostfile"); },
    [](std::string_view input) { launch::parse_host_list(input); },
    [](std::string_view input) { BELAY_ASSERT(cli::parse_milliseconds(std::string(input)) >= 0); },
    [](std::string_view input) { launch::read_ticket(input); },
    fuzz_slurm,
    fuzz_pmi,
    fuzz_codec<control::FromRank>,
    fuzz_codec<control::ToRank>,
    fuzz_codec<runtime::Up>,
    fuzz_codec<runtime::Down>,
    fuzz_codec<launch::note::First>,
    fuzz_codec<store::Manifest>,
    fuzz_image_index,
};

}  // namespace
}  // namespace belay

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (size == 0) return 0;
  try {
    belay::kParsers[static_cast<unsigned char>(data[0]) % std::size(belay::kParsers)]({data + 1, size - 1});
  } catch (const belay::Failure&) {
    return 0;
  }
  return 0;
}
