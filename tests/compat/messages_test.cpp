// The library in a stored image goes on speaking the protocol of its day. These are its bytes and its shared memory;
// rows may be added, and none may change.
#include <gtest/gtest.h>

#include "control/event_board.h"
#include "control/rank_link.h"
#include "control/socket.h"

namespace belay::control {
namespace {

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  return bytes;
}

// Members are known by their position in both directions, so what is read right is also written right.
void expect_from_rank(const std::string& hex, const FromRank& meaning) {
  EXPECT_EQ(encode_message(decode_from_rank(from_hex(hex))), encode_message(meaning)) << hex;
}

void expect_to_rank(const std::string& hex, const ToRank& meaning) {
  EXPECT_EQ(encode_message(decode_to_rank(from_hex(hex))), encode_message(meaning)) << hex;
}

TEST(Protocol1, MessagesFromARankKeepTheirMeaning) {
  expect_from_rank("9200950102c30304", Hello{.protocol = 1, .rank = 2, .restored = true, .events = 3, .layout = 4});
  expect_from_rank("920192c40165c4016c", Attached{.error = "e", .library = "l"});
  expect_from_rank("920291c40165", Quiet{.error = "e"});
  expect_from_rank("920393c401659192010203", Saved{.error = "e", .together = {{1, 2}}, .events = 3});
  expect_from_rank("920492c4016501", Written{.error = "e", .bytes = 1});
  expect_from_rank("920590", Detached{});
  expect_from_rank("920690", Finalizing{});
  expect_from_rank("92079202c40172", Abort{.status = 2, .reason = "r"});
  expect_from_rank("920891c40172", BackendLost{.reason = "r"});
  expect_from_rank("920993c4016b0102", ShareMemory{.key = "k", .bytes = 1, .takers = 2});
  expect_from_rank("920a9101", Exiting{.status = 1});
  expect_from_rank("920b90", EventsWaiting{});
  expect_from_rank("920c9101", LogPressure{.receiver = 1});
  expect_from_rank("920d9204c40172", Replay{.state = Replay::kUnrepeatable, .reason = "r"});
  expect_from_rank("920e9308c40172c3", Held{.event = kOnHang, .reason = "r", .all = true});
}

TEST(Protocol1, MessagesToARankKeepTheirMeaning) {
  expect_to_rank("92009b019102c294c4016cc4017391c40165c40174c303c4016698910405c4016206c3c2c4017607c205c3",
                 Attach{.epoch = 1,
                        .hosts = {2},
                        .shared_memory = false,
                        .backend = {.library = "l", .stub = "s", .environment = {"e"}, .litter_folder = "t"},
                        .crowded = true,
                        .program = 3,
                        .folder = "f",
                        .logging = {.groups = {4},
                                    .log_limit = 5,
                                    .board = "b",
                                    .slot = 6,
                                    .has_logger = true,
                                    .replay = false,
                                    .events = "v",
                                    .misses = 7},
                        .any_crowded = false,
                        .debug_on = kOnCrash | kOnAbort,
                        .debuggable = true});
  expect_to_rank("920190", Resume{});
  expect_to_rank("920291c3", Quiesce{.recovering = true});
  expect_to_rank(
      "92039601c40169c40162c4016fc3c40163",
      Save{.checkpoint = 1, .image = "i", .base = "b", .objects = "o", .stopping = true, .checkpointer = "c"});
  expect_to_rank("92049301c3c2", Outcome{.checkpoint = 1, .committed = true, .whole_job = false});
  expect_to_rank("920590", Detach{});
  expect_to_rank("920690", Finalized{});
  expect_to_rank("920791c40165", SharedMemory{.error = "e"});
  expect_to_rank("920890", RelieveLog{});
  expect_to_rank("920990", AdmitDebuggers{});
}

TEST(Protocol1, FramesKeepTheirHeader) { EXPECT_EQ(frame("ab"), from_hex("020000006162")); }

TEST(Protocol1, TheEventBoardKeepsItsLayout) {
  EXPECT_EQ(EventBoard::bytes_for(2), 128 + 2 * (128 + 8192 * 24));
  EXPECT_EQ(offsetof(EventBoard::Slot, misses), 8);
  EXPECT_EQ(offsetof(EventBoard::Slot, log_bytes), 16);
  EXPECT_EQ(offsetof(EventBoard::Slot, collected), 64);
  EXPECT_EQ(offsetof(EventBoard::Slot, ring), 72);
}

}  // namespace
}  // namespace belay::control
