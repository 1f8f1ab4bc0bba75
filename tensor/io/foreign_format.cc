#include "tensor/io/foreign_format.h"

#include <algorithm>
#include <string_view>

#include "tensor/io/errors.h"
#include "tensor/io/file_format.h"

namespace tensorreduce {
namespace {

using namespace std::string_view_literals;

// Files that are often taken for ones that we read.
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

const Foreign* Find(std::string_view bytes) {
  const auto* const found = std::ranges::find_if(
      kForeign, [&](const Foreign& foreign) { return bytes.starts_with(foreign.magic); });
  return found == std::end(kForeign) ? nullptr : found;
}

// Protocols 2 to 5. Raw bytes could start alike, so the end counts too, except in PyTorch's older
// files: those start with a pickled magic number, and end in data.
bool IsPickle(std::string_view bytes) {
  if (bytes.size() < 3 || bytes[0] != '\x80' || bytes[1] < 2 || bytes[1] > 5) return false;
  return bytes.ends_with('.') || bytes.substr(0, 24).find("\x8a\x0a\x6c\xfc\x9c\x46") != bytes.npos;
}

absl::StatusOr<TensorFile> Refuse(const SourceFile& source, const ReadOptions&) {
  const Foreign* const foreign = Find(source.flat());
  return foreign ? Invalid(foreign->advice) : RefusePickle();
}

}  // namespace

absl::Status RefusePickle() {
  return Invalid(
      "is a Python pickle, as torch.save writes, which can run code when loaded and is never read; "
      "if you trust it, load it in Python and save it with safetensors.torch.save_file or "
      "numpy.savez");
}

constinit const FileFormat kForeignFormat = {
    .extensions = {".pt", ".pth", ".ckpt", ".pkl", ".pickle", ".joblib"},
    .recognize = [](std::string_view bytes) { return Find(bytes) != nullptr || IsPickle(bytes); },
    .read = Refuse,
};

}  // namespace tensorreduce
