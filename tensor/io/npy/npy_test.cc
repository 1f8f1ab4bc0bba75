#include "tensor/io/npy.h"

#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensor/io/npy/npy_header.h"
#include "tensor/io/npy/zip.h"
#include "tensor/io/testing.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

absl::Cord File(std::string_view dict, std::string_view data = "", char version = 1) {
  std::string file = absl::StrCat("\x93NUMPY", std::string{version, 0});
  for (int i = 0; i < (version == 1 ? 2 : 4); ++i) file += static_cast<char>(dict.size() >> 8 * i);
  return absl::Cord(absl::StrCat(file, dict, data));
}

std::string Dict(std::string_view descr, std::string_view shape, std::string_view order = "False") {
  return absl::StrCat("{'descr': ", descr, ", 'fortran_order': ", order, ", 'shape': ", shape,
                      ", }\n");
}

std::string Refusal(const absl::Cord& file) {
  const absl::Status status = DecodeNpy(file).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  return std::string(status.message());
}

TEST(NpyTest, ReadsEveryVersion) {
  for (const char version : {1, 2, 3}) {
    const Tensor tensor = DecodeNpy(File(Dict("'|i1'", "(2,)"), "\x05\xff", version)).value();
    EXPECT_THAT(ElementsOf(tensor), ElementsAre(5, -1));
  }
  EXPECT_THAT(Refusal(File("", "", 4)), HasSubstr("version 4.0"));
}

TEST(NpyTest, ReadsEitherByteOrder) {
  const std::string_view data = "\x01\x02\x03\x04";
  EXPECT_THAT(ElementsOf(DecodeNpy(File(Dict("'<u2'", "(2,)"), data)).value()),
              ElementsAre(0x0201, 0x0403));
  EXPECT_THAT(ElementsOf(DecodeNpy(File(Dict("'>u2'", "(2,)"), data)).value()),
              ElementsAre(0x0102, 0x0304));
  EXPECT_THAT(ElementsOf(DecodeNpy(File(Dict("'>i4'", "()"), data)).value()),
              ElementsAre(0x01020304));
}

TEST(NpyTest, ADTypeNamesTheElementsThatNumPyCannot) {
  const auto read = [](std::string_view descr, std::string_view data, std::optional<DType> dtype) {
    return Contents(Decode("x", std::string(File(Dict(descr, "()"), data)), {.dtype = dtype}));
  };
  EXPECT_EQ(read("'<V2'", "\xc0\x3f", DType::kBFloat16), "bfloat16 () 1.5");
  EXPECT_EQ(read("'>V2'", "\x3f\xc0", DType::kBFloat16), "bfloat16 () 1.5");
  EXPECT_EQ(read("'<V1'", "\x3c", DType::kFloat8E4M3FN), "float8_e4m3fn () 1.5");
  EXPECT_EQ(read("'<f1'", "\x3e", DType::kFloat8E5M2), "float8_e5m2 () 1.5");
  EXPECT_THAT(read("'<V2'", "ab", std::nullopt), HasSubstr("give --dtype bfloat16"));
  EXPECT_THAT(read("'<V2'", "ab", DType::kFloat16), HasSubstr("give --dtype bfloat16"));
  EXPECT_THAT(read("'<f1'", "a", DType::kFloat8E4M3FN), HasSubstr("give --dtype float8_e5m2"));

  const absl::Cord npz = WriteZip({{"a.npy", File(Dict("'<V2'", "()"), "\xc0\x3f")},
                                   {"b.npy", File(Dict("'|i1'", "()"), "\7")}})
                             .value();
  EXPECT_EQ(Contents(Decode("x", std::string(npz), {.dtype = DType::kBFloat16})),
            "a: bfloat16 () 1.5\nb: int8 () 7");
}

TEST(NpyTest, FortranOrderBecomesStrides) {
  const Tensor tensor = DecodeNpy(File(Dict("'|u1'", "(2, 3)", "True"), "\1\2\3\4\5\6")).value();
  EXPECT_THAT(tensor.view.strides(), ElementsAre(1, 2));
  EXPECT_THAT(ElementsOf(tensor), ElementsAre(1, 3, 5, 2, 4, 6));
}

TEST(NpyTest, SharesTheBytesOfALargeFile) {
  absl::Cord file = File(Dict("'<f4'", "(64, 64)", "True"), std::string(16384, '\0'));
  const std::string_view whole = file.Flatten();
  Tensor tensor = DecodeNpy(file).value();
  EXPECT_EQ(tensor.data.Flatten().end(), whole.end());
}

TEST(NpyTest, ReadsOtherWritersSpellings) {
  const auto file = File(R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})", "\1\2");
  EXPECT_THAT(DecodeNpy(file).value().view.shape(), ElementsAre(1, 2));
}

TEST(NpyTest, ReadsAnEmptyArray) {
  const Tensor tensor = DecodeNpy(File(Dict("'>f8'", "(0, 3)", "True"))).value();
  EXPECT_THAT(tensor.view.shape(), ElementsAre(0, 3));
  EXPECT_THAT(ElementsOf(tensor), IsEmpty());
}

TEST(NpyTest, NamesTheTypesItCannotRead) {
  EXPECT_THAT(Refusal(File(Dict("'<c8'", "()"))), HasSubstr("complex"));
  EXPECT_THAT(Refusal(File(Dict("'|O'", "()"))), HasSubstr("pickled"));
  EXPECT_THAT(Refusal(File(Dict("[('x', '<f4')]", "()"))), HasSubstr("structured"));
  EXPECT_THAT(Refusal(File(Dict("'<U3'", "()"))), HasSubstr("strings"));
  EXPECT_THAT(Refusal(File(Dict("'<f16'", "()"))), HasSubstr("unsupported width"));
  EXPECT_THAT(Refusal(File(Dict("''", "()"))), HasSubstr("unknown type"));
  EXPECT_THAT(Refusal(absl::Cord("PK\3\4")), HasSubstr(".npz"));
  EXPECT_THAT(Refusal(absl::Cord("1,2,3")), HasSubstr("not a .npy file"));
}

TEST(NpyTest, NamesTheDamageInAHeader) {
  EXPECT_THAT(Refusal(File("{'descr': '<f4', 'shape': ()}")), HasSubstr("order is missing"));
  EXPECT_THAT(Refusal(File("{'shape': (), 'shape': ()}")), HasSubstr("shape is given twice"));
  EXPECT_THAT(Refusal(File("{'\x1b': 1}")), HasSubstr("unknown key \"\\x1b\""));
  EXPECT_THAT(Refusal(File("{'descr")), HasSubstr("expected a string"));
  EXPECT_THAT(Refusal(File(Dict("'<f4'", "()", "1"))), HasSubstr("expected True or False"));
  EXPECT_THAT(Refusal(File(Dict("'<f4'", "(-1,)"))), HasSubstr("expected a size"));
  EXPECT_THAT(Refusal(File(Dict("'<f4'", "(9223372036854775808,)"))), HasSubstr("expected a size"));
  EXPECT_THAT(Refusal(File(Dict("'<f4'", "(4611686018427387904,)"))), HasSubstr("2^63 bytes"));
  EXPECT_THAT(Refusal(File(Dict("'<f4'", "()") + "x")), HasSubstr("only padding"));
}

TEST(NpyTest, LimitsTheHeadersSize) {
  std::string dict = Dict("'|u1'", "(0,)");
  dict.resize(kMaxNpyHeaderBytes, ' ');
  EXPECT_TRUE(DecodeNpy(File(dict, "", 2)).ok());
  EXPECT_THAT(Refusal(File(dict + " ", "", 2)), HasSubstr("the limit is 65536"));
}

TEST(NpyTest, RefusesAFileOfTheWrongLength) {
  const absl::Cord file = File(Dict("'<i2'", "(2,)"), "abcd", 2);
  for (size_t size = 6; size < file.size(); ++size) {
    EXPECT_THAT(Refusal(file.Subcord(0, size)), HasSubstr("truncated")) << size;
  }
  EXPECT_THAT(Refusal(File(Dict("'<i2'", "(2,)"), "abcde")), HasSubstr("needs 4 bytes"));
}

TEST(NpyTest, WritesTheDocumentedLayout) {
  std::string dict = "{'descr': '<i2', 'fortran_order': False, 'shape': (1,), }";
  dict.resize(128 - 10 - 1, ' ');
  EXPECT_EQ(EncodeNpy(DenseTensor(DType::kInt16, {1}, {0x0201})), File(dict + "\n", "\1\2"));
}

TEST(NpyTest, EveryDTypeSurvivesAFileAndThoseNumPyLacksWiden) {
  const std::string path = ::testing::TempDir() + "/npy_test.npy";
  for (const DType dtype : kAllDTypes) {
    ASSERT_EQ(WriteNpy(path, DenseTensor(dtype, {1, 3}, {1, 0, 1})), absl::OkStatus());
    const Tensor read = ReadNpy(path).value();
    const bool widens = dtype == DType::kBFloat16 || Name(dtype).starts_with("float8");
    EXPECT_EQ(read.view.dtype(), widens ? DType::kFloat32 : dtype);
    EXPECT_THAT(read.view.shape(), ElementsAre(1, 3));
    EXPECT_THAT(ElementsOf(read), ElementsAre(1, 0, 1));
  }
}

TEST(NpyTest, WritesOnlyAViewsElements) {
  Tensor tensor = CountingTensor(DType::kInt32, {6});
  tensor.view = View::Create(DType::kInt32, {2, 2}, {-1, 3}, 1, 24).value();
  EXPECT_THAT(ElementsOf(DecodeNpy(EncodeNpy(tensor)).value()), ElementsAre(1, 4, 0, 3));
  tensor.view = View::Create(DType::kInt32, {2}, {1}, 3, 24).value();
  EXPECT_THAT(ElementsOf(DecodeNpy(EncodeNpy(tensor)).value()), ElementsAre(3, 4));
}

}  // namespace
}  // namespace tensorreduce
