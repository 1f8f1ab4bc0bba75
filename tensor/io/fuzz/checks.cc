#include "tensor/io/fuzz/checks.h"

#include <algorithm>

#include "absl/log/check.h"
#include "tensor/io/elements.h"
#include "tensor/io/escape.h"
#include "tensor/io/locate.h"
#include "tensor/io/read.h"
#include "tensor/io/write.h"
#include "tensor/testing.h"

namespace tensorreduce {
namespace {

void CheckPrintable(std::string_view message) { CHECK_EQ(message, EscapeForTerminal(message)); }

bool Passed(const absl::Status& status) {
  CHECK(status.ok() || absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status))
      << status;
  CheckPrintable(status.message());
  return status.ok();
}

void CheckRoundTrip(const NamedTensor& named, std::string_view format) {
  const View& view = named.tensor.view;
  const absl::StatusOr<absl::Cord> written = EncodeTensors(format, {named});
  // Some names can't be written, and text can't show a table without rows.
  if (!Passed(written.status()) || written->empty()) return;
  const ReadOptions options = {.format = std::string(format),
                               .dtype = view.dtype(),
                               .shape = view.shape(),
                               .text = {.delimiter = ',', .decimal = '.', .header = false}};
  const absl::StatusOr<TensorFile> file = DecodeTensorFile("again", *written, options);
  CHECK_OK(file);
  const absl::StatusOr<Tensor> again = file->members.at(0).Load();
  CHECK_OK(again);
  // Text keeps neither the sign nor the payload of a NaN.
  CHECK(PackElements(*again, view.dtype()) == PackElements(named.tensor, view.dtype()) ||
        (format == "csv" && EncodeTensors(format, {{"", *again}}) == written));
}

}  // namespace

std::vector<NamedTensor> ReadAndCheck(std::string_view bytes, ReadOptions options) {
  options.max_unpacked_bytes = 1 << 20;
  // Not a copy, so that the sanitizer sees a read past the end.
  const absl::StatusOr<TensorFile> file =
      DecodeTensorFile("", absl::MakeCordFromExternal(bytes, [] {}), options);
  if (!Passed(file.status())) return {};
  for (const std::string& note : file->notes) CheckPrintable(note);
  std::vector<NamedTensor> tensors;
  for (const Member& member : file->members) {
    const absl::StatusOr<Tensor> tensor = member.Load();
    if (!Passed(tensor.status())) continue;
    CHECK_EQ(tensor->view.span_end() * SizeOf(tensor->view.dtype()),
             static_cast<int64_t>(tensor->data.size()));
    tensors.push_back({member.name, *tensor});
    if (!options.format.empty()) CheckRoundTrip(tensors.back(), options.format);
  }
  return tensors;
}

void CheckLocations(std::string_view bytes, const std::vector<NamedTensor>& tensors) {
  const absl::StatusOr<int64_t> size =
      HeaderSize(absl::Cord(bytes.substr(0, kHeaderProbeBytes)), bytes.size());
  if (!Passed(size.status())) return;
  const auto ranges = LocateMembers(absl::Cord(bytes.substr(0, *size)), bytes.size());
  if (!Passed(ranges.status())) return;
  for (const NamedTensor& named : tensors) {
    const auto range = std::ranges::find(*ranges, named.name, &MemberRange::name);
    CHECK(range != ranges->end());
    CHECK_EQ(range->view.ok(), range->widened == nullptr);
    if (range->widened != nullptr) continue;
    CHECK(range->view->strides() == named.tensor.view.strides());
    CHECK(named.tensor.data == bytes.substr(range->offset_bytes, range->size_bytes));
  }
}

std::string SampleFile(std::string_view format) {
  std::vector<NamedTensor> tensors = {{"a", CountingTensor(DType::kFloat32, {2, 3})},
                                      {"b.\u00e9", CountingTensor(DType::kBFloat16, {})},
                                      {"c", CountingTensor(DType::kUint8, {0, 2})}};
  if (!CheckTensorCount(format, tensors.size()).ok())
    tensors.erase(tensors.begin() + 1, tensors.end());
  return std::string(EncodeTensors(format, tensors).value());
}

}  // namespace tensorreduce
