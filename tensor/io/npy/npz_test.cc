// .npz files.

#include <zip.h>

#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/io/file.h"
#include "tensor/io/testing.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

class NpzTest : public FolderTest {
 protected:
  std::string Zip(const std::vector<std::pair<std::string, std::string>>& files,
                  int method = ZIP_CM_DEFLATE) const {
    zip_t* const zip = zip_open(Path("z").c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    for (const auto& [name, bytes] : files) {
      zip_source_t* const source = zip_source_buffer(zip, bytes.data(), bytes.size(), 0);
      EXPECT_EQ(
          zip_set_file_compression(zip, zip_file_add(zip, name.c_str(), source, 0), method, 0), 0);
    }
    EXPECT_EQ(zip_close(zip), 0);
    return std::string(ReadFile(Path("z")).value());
  }

  static std::string Npy(int64_t size) {
    return Encoded("npy", {{"", CountingTensor(DType::kInt16, {size})}});
  }

  // Changes the unpacked size that an archive of one file claims.
  static std::string Claiming(uint32_t size, std::string zip) {
    std::memcpy(&zip[22], &size, sizeof size);
    std::memcpy(&zip[zip.rfind("PK\1\2") + 24], &size, sizeof size);
    return zip;
  }
};

TEST_F(NpzTest, ReadsStoredAndDeflatedMembers) {
  for (const int method : {ZIP_CM_STORE, ZIP_CM_DEFLATE}) {
    const auto file =
        Decode("x", Zip({{"b/c.npy", Npy(2)}, {"notes.txt", "hi"}, {"a.NPY", Npy(0)}}, method));
    EXPECT_EQ(Contents(file), "b/c: int16 (2,) 0 1\na: int16 (0,)");
    EXPECT_THAT(file->notes, ElementsAre(HasSubstr("notes.txt")));
  }
}

TEST_F(NpzTest, SharesAStoredMembersBytes) {
  absl::Cord bytes(Zip({{"a.npy", Npy(3)}, {"b.npy", Npy(1000)}}, ZIP_CM_STORE));
  const std::string_view flat = bytes.Flatten();
  Tensor tensor = DecodeTensorFile("x", bytes)->members.at(1).Load().value();
  EXPECT_EQ(tensor.data.Flatten().data(), flat.data() + flat.find(Npy(1000)) + 128);
}

TEST_F(NpzTest, AMemberThatCannotBeReadFailsAlone) {
  std::string objects = Npy(1);
  objects.replace(objects.find("<i2"), 3, "|O8");
  const std::string contents = Contents(Decode("x", Zip({{"o.npy", objects}, {"a.npy", Npy(1)}})));
  EXPECT_THAT(contents, HasSubstr(R"(x: tensor "o": holds pickled Python objects)"));
  EXPECT_THAT(contents, EndsWith("\na: int16 (1,) 0"));
}

TEST_F(NpzTest, InflatesNoMoreThanTheHeadersSay) {
  const std::string bomb = Zip({{"a.npy", Npy(1) + std::string(1 << 20, '\0')}});
  EXPECT_THAT(Contents(Decode("x", bomb)), HasSubstr("needs 2 bytes of data"));
  EXPECT_THAT(Contents(Decode("x", Claiming(130, bomb))), HasSubstr("more than the 130 bytes"));
  const std::string cut = Zip({{"a.npy", Npy(100).substr(0, 200)}});
  EXPECT_THAT(Contents(Decode("x", Claiming(328, cut))), HasSubstr("\"a\": damaged"));
}

TEST_F(NpzTest, InflatesNoMoreThanTheLimit) {
  const std::string zip = Zip({{"a.npy", Npy(1)}});
  EXPECT_EQ(Contents(Decode("x", zip, {.max_unpacked_bytes = 130})), "a: int16 (1,) 0");
  const absl::Status status =
      Decode("x", zip, {.max_unpacked_bytes = 129})->members.at(0).Load().status();
  EXPECT_TRUE(absl::IsResourceExhausted(status));
  EXPECT_THAT(status.message(), HasSubstr("--max-unpacked-bytes"));
}

TEST_F(NpzTest, NoticesDamage) {
  std::string zip = Zip({{"a.npy", Npy(100)}}, ZIP_CM_STORE);
  EXPECT_THAT(Contents(Decode("x", zip.substr(0, zip.size() - 30))), HasSubstr("truncated zip"));
  zip[zip.find(Npy(100)) + 200] ^= 1;
  EXPECT_THAT(Contents(Decode("x", zip)), HasSubstr("CRC"));
  EXPECT_THAT(Contents(Decode("x", Zip({{"a.npy", Npy(1)}, {"a.NPY", Npy(1)}}))),
              HasSubstr("twice"));
}

TEST_F(NpzTest, NamesOtherKindsOfZip) {
  EXPECT_THAT(Contents(Decode("x", Zip({{"m/data.pkl", "."}, {"m/data/0", "1"}}))),
              HasSubstr("pickle"));
  EXPECT_THAT(Contents(Decode("x", Zip({{"[Content_Types].xml", "<"}}))),
              HasSubstr("save it as CSV"));
  EXPECT_THAT(Contents(Decode("x", Zip({{"t.csv", "1"}}))), HasSubstr("only \"t.csv\""));
}

}  // namespace
}  // namespace tensorreduce
