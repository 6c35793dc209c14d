// Strided access on every path, against the bytes that the file should then hold.
#include <algorithm>

#include "mpi/io/fixture.h"
#include "mpi/type_model.h"

namespace {

using Bytes = std::vector<unsigned char>;

// Tiles that are dealt out to the ranks in random runs. Some runs may be nobody's.
struct Dealing {
  Dealing(suite::Dice& dice, int ranks) : tiles(dice.between(1, 60)), displacement(dice.between(0, 5000)) {
    const int unit = 1 << dice.between(0, 5);
    const int longest = dice.between(1, 4);
    const int least_owner = -dice.between(0, 1);
    for (int runs = dice.between(1, 40); runs > 0; --runs) {
      owners.insert(owners.end(), unit * dice.between(1, longest), dice.between(least_owner, ranks - 1));
    }
  }

  MPI_Datatype filetype(int rank) const {
    std::vector<int> places;
    for (std::size_t i = 0; i < owners.size(); ++i) {
      if (owners[i] == rank) places.push_back(static_cast<int>(i));
    }
    MPI_Datatype own = MPI_DATATYPE_NULL;
    MPI_Datatype tile = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(static_cast<int>(places.size()), 1, places.data(), MPI_BYTE, &own);
    MPI_Type_create_resized(own, 0, static_cast<MPI_Aint>(owners.size()), &tile);
    MPI_Type_free(&own);
    return tile;
  }

  // Calls `function(owner, offset)` for each byte that has an owner.
  template <class Function>
  void for_each_byte(Function function) const {
    for (std::size_t i = 0; i < tiles * owners.size(); ++i) {
      if (owners[i % owners.size()] >= 0) function(owners[i % owners.size()], displacement + i);
    }
  }

  int tiles;
  int displacement;
  std::vector<int> owners;
};

unsigned char byte_at(std::size_t offset) { return offset % 199 + 1; }

class Views : public Files {
 protected:
  void try_seed(unsigned seed) {
    suite::Dice dice(seed);
    const Dealing dealing(dice, size);
    const char* const choices[] = {"automatic", "enable", "disable"};
    const char* sieving = choices[dice.between(0, 2)];
    const char* aggregation = choices[dice.between(0, 1)];
    open(MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, {{"cb_buffer_size", "8192"},
                                                                      {"ind_rd_buffer_size", "4096"},
                                                                      {"ind_wr_buffer_size", "4096"},
                                                                      {"romio_ds_read", sieving},
                                                                      {"romio_ds_write", sieving},
                                                                      {"romio_cb_read", aggregation},
                                                                      {"romio_cb_write", aggregation},
                                                                      {"cb_nodes", dice.between(0, 1) ? "1" : "3"}});
    Bytes wanted(dice.between(0, 20000), 0xee);
    OK(MPI_File_write_all(file, wanted.data(), rank == 0 ? wanted.size() : 0, MPI_BYTE, MPI_STATUS_IGNORE));
    set_view(dealing.displacement, MPI_BYTE, dealing.filetype(rank));

    const int spread = dice.between(1, 2);
    MPI_Datatype item = MPI_DATATYPE_NULL;
    OK(MPI_Type_create_resized(MPI_BYTE, 0, spread, &item));
    OK(MPI_Type_commit(&item));
    Bytes own;
    dealing.for_each_byte([&](int owner, std::size_t offset) {
      wanted.resize(std::max(wanted.size(), offset + 1));
      wanted[offset] = byte_at(offset);
      if (owner == rank) own.push_back(byte_at(offset)), own.resize(own.size() + spread - 1);
    });
    const int count = static_cast<int>(own.size()) / spread;
    MPI_Status status;
    OK((dice.between(0, 2) ? MPI_File_write_all : MPI_File_write)(file, own.data(), count, item, &status));
    EXPECT_EQ(count_of(status, MPI_BYTE), count);
    EXPECT_TRUE(contents<unsigned char>() == wanted);

    const std::size_t cut = dice.between(0, 1) ? wanted.size() : dice.between(0, static_cast<int>(wanted.size()));
    OK(MPI_File_set_size(file, cut));
    int left = 0;
    dealing.for_each_byte([&](int owner, std::size_t offset) { left += owner == rank && offset < cut; });
    std::fill(own.begin() + left * spread, own.end(), 0);
    Bytes read(own.size());
    OK((dice.between(0, 2) ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, read.data(), count, item, &status));
    EXPECT_EQ(count_of(status, MPI_BYTE), left);
    EXPECT_TRUE(read == own);
    OK(MPI_Type_free(&item));
    OK(MPI_File_close(&file));
  }
};

TEST_F(Views, OfRandomShapeReachTheirBytesAndNoOthers) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    try_seed(seed);
  }
}

TEST_F(Views, ThatOverlapDoNotHideAGap) {
  open(MPI_MODE_CREATE | MPI_MODE_RDWR, {{"romio_cb_write", "enable"}});
  const std::vector<int> before(2000, -1);
  OK(MPI_File_write_all(file, before.data(), rank == 0 ? 2000 : 0, MPI_INT, MPI_STATUS_IGNORE));
  set_view(0, MPI_INT, every_nth_int(2));
  const std::vector<int> same(1000, 7);
  OK(MPI_File_write_all(file, same.data(), 1000, MPI_INT, MPI_STATUS_IGNORE));
  const std::vector<int> after = contents<int>();
  for (int i = 0; i < 2000; ++i) ASSERT_EQ(after.at(i), i % 2 == 0 ? 7 : -1);
}

// Rank 0 writes single ints with no view, into the gaps that the others would sieve over.
TEST_F(Views, OfHandlesOpenedApartLoseNoWrites) {
  constexpr int kRows = 2000;
  open(MPI_MODE_CREATE | MPI_MODE_RDWR, {}, MPI_COMM_SELF);
  if (rank != 0) set_view(rank * sizeof(int), MPI_INT, every_nth_int(size));
  const std::vector<int> own(100, rank + 1);
  for (int row = 0; row < kRows; row += rank == 0 ? 1 : 100) {
    const MPI_Offset offset = rank == 0 ? row * size * sizeof(int) : row;
    OK(MPI_File_write_at(file, offset, own.data(), rank == 0 ? 1 : 100, MPI_INT, MPI_STATUS_IGNORE));
  }
  const std::vector<int> all = contents<int>();
  for (int i = 0; i < kRows * size; ++i) ASSERT_EQ(all.at(i), i % size + 1);
}

TEST_F(Views, MayRepeatBytesOnlyForReading) {
  open();
  const int values[] = {10, 11, 12, 13};
  OK(MPI_File_write_all(file, values, rank == 0 ? 4 : 0, MPI_INT, MPI_STATUS_IGNORE));
  const int places[] = {0, 1, 1, 2};
  MPI_Datatype windows = MPI_DATATYPE_NULL;
  OK(MPI_Type_create_indexed_block(4, 2, places, MPI_INT, &windows));
  OK(MPI_Type_commit(&windows));
  EXPECT_EQ(suite::error_class(MPI_File_set_view(file, 0, MPI_INT, windows, "native", MPI_INFO_NULL)), MPI_ERR_IO);
  OK(MPI_File_close(&file));
  open(MPI_MODE_RDONLY);
  set_view(0, MPI_INT, windows);
  std::vector<int> read(8);
  OK(MPI_File_read_all(file, read.data(), 8, MPI_INT, MPI_STATUS_IGNORE));
  EXPECT_EQ(read, (std::vector{10, 11, 11, 12, 11, 12, 12, 13}));
}

TEST_F(Views, ThatGoBackwardsAreRefused) {
  open();
  OK(MPI_File_close(&file));
  open(MPI_MODE_RDONLY);
  for (const auto& places : {std::vector{3, 0}, std::vector{-2, 2}}) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    OK(MPI_Type_create_indexed_block(2, 1, places.data(), MPI_INT, &type));
    OK(MPI_Type_commit(&type));
    EXPECT_EQ(suite::error_class(MPI_File_set_view(file, 0, MPI_INT, type, "native", MPI_INFO_NULL)), MPI_ERR_IO);
    OK(MPI_Type_free(&type));
  }
}

TEST_F(Views, InAtomicModeAreNeverSeenHalfWritten) {
  open(MPI_MODE_CREATE | MPI_MODE_RDWR, {{"romio_ds_write", "disable"}, {"romio_ds_read", "disable"}});
  set_view(0, MPI_INT, every_nth_int(2));
  OK(MPI_File_set_atomicity(file, 1));
  for (int round = 0; round < 20; ++round) {
    std::vector<int> values(50, round * size + rank);
    OK(MPI_File_write_at(file, 0, values.data(), 50, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_read_at(file, 0, values.data(), 50, MPI_INT, MPI_STATUS_IGNORE));
    ASSERT_EQ(std::ranges::count(values, values[0]), 50);
  }
}

TEST_F(Views, CountOffsetsInEtypes) {
  open();
  OK(MPI_File_set_size(file, 100));
  set_view(10, MPI_INT, every_nth_int(3));
  MPI_Offset offset = 0;
  OK(MPI_File_get_byte_offset(file, 2, &offset));
  EXPECT_EQ(offset, 34);
  OK(MPI_File_seek(file, -1, MPI_SEEK_END));
  OK(MPI_File_get_position(file, &offset));
  EXPECT_EQ(offset, 7);
  EXPECT_EQ(suite::error_class(MPI_File_seek(file, -8, MPI_SEEK_CUR)), MPI_ERR_ARG);
}

}  // namespace
