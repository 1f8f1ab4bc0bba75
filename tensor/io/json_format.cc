// JSON in the table of formats: one unnamed tensor as in json.h, and others as an object of those.

#include <sstream>
#include <utility>

#include "tensor/io/file_format.h"
#include "tensor/io/json.h"

namespace tensorreduce {
namespace {

absl::StatusOr<absl::Cord> Encode(absl::Span<const NamedTensor> tensors) {
  std::ostringstream out;
  if (tensors.size() == 1 && tensors.front().name.empty()) {
    WriteJson(tensors.front().tensor, out);
  } else {
    out << '{';
    for (const NamedTensor& named : tensors) {
      out << (&named == tensors.data() ? "\n" : ",\n") << JsonString(StoredName(named)) << ": ";
      WriteJson(named.tensor, out);
      // Back over the line's end, which must follow the comma.
      out.seekp(-1, std::ios::cur);
    }
    out << "\n}\n";
  }
  return absl::Cord(std::move(out).str());
}

}  // namespace

constinit const FileFormat kJsonFormat = {
    .name = "json",
    .extensions = {".json"},
    .encode = Encode,
    .holds_many = true,
};

}  // namespace tensorreduce
