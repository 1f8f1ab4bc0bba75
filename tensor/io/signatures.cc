#include "tensor/io/signatures.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "tensor/io/errors.h"

namespace tensorreduce {
namespace {

using namespace std::string_view_literals;

struct Foreign {
  std::string_view magic;
  std::string_view advice;
};

constexpr Foreign kForeign[] = {
    {"version https://git-lfs", "is a Git LFS pointer, not the file itself; run git lfs pull"},
    {"\x1f\x8b\x08", "is compressed with gzip; unpack it, or pipe it in from zcat"},
    {"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it, or pipe it in from zstdcat"},
    {"\xfd\x37zXZ\0"sv, "is compressed with xz; unpack it, or pipe it in from xzcat"},
    {"\x89HDF\r\n", "is HDF5, which can't be read; save its arrays as .npz"},
    {"PAR1\x15", "is Parquet, which can't be read; save its columns as .npy or CSV"},
    {"GGUF\x03\0"sv, "is GGUF, which can't be read; use the model's .safetensors files"},
    {"\xd0\xcf\x11\xe0", "is a spreadsheet or other Office file; save it as CSV"},
};

// Protocols 2 to 5. Raw bytes could start alike, so the end counts too, except in PyTorch's older
// files: those start with a pickled magic number, and end in data.
bool IsPickle(std::string_view bytes) {
  if (bytes.size() < 3 || bytes[0] != '\x80' || bytes[1] < 2 || bytes[1] > 5) return false;
  return bytes.ends_with('.') || bytes.substr(0, 24).find("\x8a\x0a\x6c\xfc\x9c\x46") != bytes.npos;
}

}  // namespace

std::string Extension(std::string_view path) {
  return absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
}

bool LooksLikeZip(std::string_view bytes) {
  return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6");
}

// The length is under 2^32, and an object follows it.
bool LooksLikeSafetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes.substr(4).starts_with("\0\0\0\0{"sv);
}

bool SurelySafetensors(std::string_view bytes) {
  return LooksLikeSafetensors(bytes) && bytes.substr(9).starts_with('"');
}

bool LooksLikeText(std::string_view bytes) {
  for (const std::string_view mark : {"\xff\xfe"sv, "\xfe\xff"sv, "\0\0\xfe\xff"sv}) {
    if (bytes.starts_with(mark)) return true;
  }
  const auto is_binary = [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c) && c != '\x1a';
  };
  bytes = bytes.substr(0, 4096);
  // UTF-16 without a mark is refused later, but must not pass for raw bytes.
  for (const size_t low : {0, 1}) {
    size_t ascii = 0;
    for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
      const char c = bytes[i + low];
      ascii += bytes[i + 1 - low] == 0 && absl::ascii_isascii(c) && !is_binary(c);
    }
    if (ascii > bytes.size() / 4) return true;
  }
  return std::ranges::none_of(bytes, is_binary);
}

absl::Status CheckNotForeign(std::string_view bytes) {
  for (const Foreign& foreign : kForeign) {
    if (bytes.starts_with(foreign.magic)) return Invalid(foreign.advice);
  }
  return IsPickle(bytes) ? RefusePickle() : absl::OkStatus();
}

absl::Status RefusePickle() {
  return Invalid(
      "is a Python pickle, as torch.save writes, which can run code when loaded and is never read; "
      "if you trust it, load it in Python and save it with safetensors.torch.save_file or "
      "numpy.savez");
}

}  // namespace tensorreduce
