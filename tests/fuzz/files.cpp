// What a job's folder holds, and the headers of programs and libraries. An input is a file's content without its
// checksums, which are made to fit: no mutation would get past them otherwise.
#include <elf.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "fuzz/samples.h"
#include "runtime/job.h"
#include "runtime/launch/hosts/host_check.h"
#include "runtime/pmi/library.h"
#include "snapshot/rollback/undo/log.h"
#include "store/folder.h"
#include "store/image/image.h"
#include "store/image/reader.h"
#include "store/image/writer.h"
#include "store/manifest.h"
#include "store/record.h"
#include "store/status.h"

namespace belay::fuzz {
namespace {

namespace image = store::image;
namespace rollback = snapshot::rollback;

void parse_manifest(std::string_view input) {
  make_private_folder(store::checkpoint_path(".", 1));
  write_file(store::checkpoint_path(".", 1) + "/manifest", store::seal(input));
  const std::vector<store::Checkpoint> found = must([] { return store::list_checkpoints("."); });
  BELAY_ASSERT(found.size() == 1 && found[0].manifest.has_value() == found[0].damage.empty());
  round_trip<store::Manifest>(input);
  if (found[0].manifest) round_trip<runtime::Job>(found[0].manifest->job);
}

const Target kManifest("manifest", parse_manifest, [] {
  auto manifest = sample<store::Manifest>();
  manifest.job = control::encode(sample<runtime::Job>());
  return Seeds{control::encode(manifest)};
});

const Target kStatus(
    "status",
    [](std::string_view input) {
      const std::string record = store::encode_status(store::decode_status(store::seal(input)));
      BELAY_ASSERT(store::encode_status(must([&] { return store::decode_status(record); })) == record);
    },
    [] { return Seeds{store::unseal(store::encode_status(sample<store::Status>()), "a status")}; });

// Here the checksum is part of the input: only what seal() made may pass.
const Target kRecord(
    "record", [](std::string_view input) { BELAY_ASSERT(store::seal(store::unseal(input, "a record")) == input); },
    [] {
      return Seeds{store::seal(""), store::seal("content")};
    });

// Images

constexpr std::size_t kImagePages = 6;
alignas(image::kPageBytes) char image_memory[kImagePages][image::kPageBytes];
constexpr std::uint64_t kImageAddress = 0x10000;  // of image_memory in the seeds, which stay true wherever it is

std::string with_checksum(std::string_view bytes) { return std::string(bytes) + bytes_of(image::checksum(bytes)); }

// The length of the index, the index, and one pack. Every pack of the index gets those bytes.
void parse_image(std::string_view input) {
  const auto length = take<std::uint16_t>(input);
  const std::string encoded = with_checksum(input.substr(0, length));
  image::Index index = image::decode_index(encoded, "index");
  BELAY_ASSERT(image::encode(index) == encoded);

  input.remove_prefix(std::min<std::size_t>(length, input.size()));
  remove_tree("image");
  make_private_folder("image");
  for (image::Pack& pack : index.packs) {
    for (image::Block& block : pack.blocks) {
      block.checksum = image::checksum(input.substr(std::min<std::size_t>(block.offset, input.size()), block.bytes));
    }
    write_file(image::pack_path("image", pack.number), input.substr(0, pack.bytes()));
  }
  index.hashes_bytes = 0;
  write_file(image::index_path("image"), image::encode(index));
  image::summarize("image");
  image::verify("image");
  // The restorer maps the regions, and trusts the runs to stay within them.
  for (const image::Region& region : index.regions) {
    if (region.begin < kImageAddress || region.end > kImageAddress + sizeof image_memory) return;
  }
  for (image::Run& run : index.runs) run.address += reinterpret_cast<std::uintptr_t>(image_memory) - kImageAddress;
  must([&] { image::load_pages("image", index); });
}

std::string image_seed(double disk_speed, char step) {
  remove_tree("seed");
  const auto copy = [step](std::uint64_t address, char* page) {
    for (std::size_t at = 0; at < image::kPageBytes; ++at)
      page[at] = static_cast<char>((address >> 12) + at % 8 * step);
    return true;
  };
  image::ImageWriter writer({.image = "seed", .disk_bytes_per_second = disk_speed, .write_behind = false}, copy);
  for (const std::size_t page : {0, 1, 4}) writer.add(kImageAddress + page * image::kPageBytes);
  constexpr std::uint64_t kMiddle = kImageAddress + 3 * image::kPageBytes;
  writer.finish({.machine = "x86_64",
                 .files = {{.path = "/bin/sh", .object = {"sh-0"}}},
                 .regions = {{kImageAddress, kMiddle},
                             {kMiddle, kImageAddress + sizeof image_memory, image::Region::Kind::kFile}}});
  std::string index = read_file(image::index_path("seed"));
  index.resize(index.size() - sizeof(std::uint64_t));
  return bytes_of(static_cast<std::uint16_t>(index.size())) + index + read_file(image::pack_path("seed", 0));
}

const Target kImage("image", parse_image, [] { return Seeds{image_seed(1e9, 0), image_seed(1e3, 3)}; });

// The copy of a program or library. Here too only what the product wrote may pass, whatever the trailer claims.
const Target kObject(
    "image_object",
    [](std::string_view input) {
      const std::string_view content = input.substr(std::min(input.size(), sizeof(std::uint64_t)));
      const auto claimed = take<std::uint64_t>(input);
      std::string file(content);
      file.resize((content.size() + image::kPageBytes - 1) / image::kPageBytes * image::kPageBytes);
      const std::uint64_t sum = image::checksum(file + bytes_of(claimed));
      image::verify_object(".", write_file("object", file + bytes_of(claimed) + bytes_of(sum)));
      BELAY_ASSERT(claimed <= file.size() && file.find_first_not_of('\0', claimed) == file.npos);
    },
    [] { return Seeds{bytes_of(std::uint64_t{4}) + "code"}; });

// The undo log

// Which records are durable, and for each its length, its note and its data. Zero stands for the data's checksum.
std::string log_from(std::string_view input) {
  const auto prefixed = [](std::string_view bytes) {
    return bytes_of(bytes.size()) + bytes_of(image::checksum(bytes));
  };
  std::string records;
  std::uint64_t durable_bytes = 0;
  for (int durable = take<std::uint8_t>(input); !input.empty(); --durable) {
    const auto take_piece = [&] {
      const auto length = take<std::uint8_t>(input);
      const std::string_view piece = input.substr(0, length);
      input.remove_prefix(piece.size());
      return std::string(piece);
    };
    std::string encoded = take_piece();
    const std::string data = take_piece();
    if (auto note = control::decode<rollback::Note>(encoded); note.data_checksum == 0) {
      note.data_checksum = image::checksum(data);
      encoded = control::encode(note);
    }
    records.append(prefixed(encoded)).append(encoded).append(data);
    if (durable > 0) durable_bytes = 2 * sizeof(std::uint64_t) + records.size();
  }
  return bytes_of(durable_bytes) + bytes_of(image::checksum(bytes_of(durable_bytes) + bytes_of(0UL))) + records;
}

void read_log(std::string_view bytes) {
  const rollback::Log log = rollback::Log::read(write_file("log", bytes));
  for (const rollback::Entry& entry : log.entries) BELAY_ASSERT(log.data_of(entry).size() == entry.note.bytes);
}

std::string written_log() {
  remove_tree("undo");
  rollback::prepare(absolute_path("."), {.directory = "/work", .exclude = {"*.tmp"}});
  const std::string interval = rollback::make_interval(".", 0, "1");
  rollback::LogWriter writer(interval, -1, "log", {{"/work"}, "/work/job"});
  writer.add({.kind = rollback::Kind::kLength, .path = "/work/out", .mode = S_IFREG | 0644, .number = 12});
  writer.add({.kind = rollback::Kind::kBytes, .path = "/work/out"}, "data");
  writer.seal(Durable::kYes);
  writer.add({.kind = rollback::Kind::kBytes, .path = "/work/out", .number = 4}, std::string(8, '\0'));
  writer.add({.kind = rollback::Kind::kLink, .path = "/work/link", .text = "out"});
  writer.seal(Durable::kNo);
  return read_file(interval + "/log");
}

std::string notes_of_written_log() {
  const std::string log = written_log();
  std::string input(1, 4);
  for (std::string_view left = std::string_view(log).substr(2 * sizeof(std::uint64_t)); !left.empty();) {
    const auto length = take<std::uint64_t>(left);
    take<std::uint64_t>(left);
    auto note = control::decode<rollback::Note>(left.substr(0, length));
    const std::string_view data = left.substr(length, note.data_checksum ? note.bytes : 0);
    left.remove_prefix(length + data.size());
    if (note.data_checksum) note.data_checksum = 0;
    for (const std::string& piece : {control::encode(note), std::string(data)}) input += char(piece.size()) + piece;
  }
  BELAY_ASSERT(log_from(input) == log);
  return input;
}

// As a crash or a disk would leave it, and with any notes.
const Target kLogBytes("undo_log", read_log, [] { return Seeds{written_log()}; });
const Target kLogNotes(
    "undo_notes", [](std::string_view input) { read_log(log_from(input)); },
    [] { return Seeds{notes_of_written_log()}; });

// ELF

std::string small_library() {
  constexpr std::string_view kNames("/lib/ld.so\0MPI_Issend\0libpmix.so\0", 33);
  constexpr std::size_t kSections = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr);
  constexpr std::size_t kText = kSections + 2 * sizeof(Elf64_Shdr);
  const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                          .e_type = ET_DYN,
                          .e_phoff = sizeof header,
                          .e_shoff = kSections,
                          .e_phentsize = sizeof(Elf64_Phdr),
                          .e_phnum = 1,
                          .e_shnum = 2};
  return bytes_of(header) + bytes_of(Elf64_Phdr{.p_type = PT_INTERP, .p_offset = kText}) +
         bytes_of(Elf64_Shdr{.sh_type = SHT_DYNSYM, .sh_link = 1}) +
         bytes_of(Elf64_Shdr{.sh_type = SHT_STRTAB, .sh_offset = kText, .sh_size = kNames.size()}) +
         std::string(kNames);
}

const Target kElf(
    "elf",
    [](std::string_view input) {
      launch::loader_of(write_file("library", input));
      runtime::pmi::find_library("./library", {});
    },
    [] { return Seeds{small_library()}; });

}  // namespace
}  // namespace belay::fuzz
