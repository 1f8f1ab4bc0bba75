#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/text_format.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/states.h"
#include "tools/fuzzing/fuzz.h"

namespace tensorreduce {
namespace {

std::string Step(std::string_view method, std::string_view text, Mode mode = Mode::kUnary) {
  const int index = Service().FindMethodByName(method)->index();
  const auto request = NewRequest(index);
  CHECK(google::protobuf::TextFormat::ParseFromString(text, request.get())) << text;
  const char start[] = {static_cast<char>(index), static_cast<char>(mode)};
  return absl::StrCat(std::string_view(start, 2), request->SerializeAsString(), kEdits);
}

std::string Script(const std::vector<std::string>& steps) { return absl::StrJoin(steps, kThen); }

}  // namespace

std::vector<std::string> FuzzSeeds() {
  using absl::StrCat;
  const std::string matrix =
      "{ dtype: DATA_TYPE_FLOAT32 shape: [2, 3] values: [1, 2, 3, 4, 5, 6] }";
  const std::string bytes =
      "{ dtype: DATA_TYPE_INT8 shape: [2, 2, 2] strides: [-4, 0, 2] offset: 4 data: 'abcdefg' }";
  const std::string streamed = "{ dtype: DATA_TYPE_BFLOAT16 shape: [40, 50] streamed_bytes: 4000 }";
  const std::string file =
      "{ dtype: DATA_TYPE_FLOAT64 shape: 8 file { path: 'file' size_bytes: 64 } }";
  // Of `matrix`.
  const std::string state = StrCat("{ data: '", absl::CEscape(SampleStates()[1]), "' }");
  const std::string rows = " reduction { op: OP_SUM dims: 1 } ";

  std::vector<std::string> seeds = {
      Step("GetServerInfo", ""),
      Step("GetFileInfo", "path: './file' return_tensors: true untyped_dtype: DATA_TYPE_BFLOAT16"),
      Step("Reduce", StrCat("input", matrix, rows, "state", state, "return_state: true weight: 2")),
      Step("Reduce",
           StrCat("input", bytes,
                  "reduction { op: OP_MAX } accumulator { dtype: DATA_TYPE_INT8 values: 1 }")),
      Step("Reduce", StrCat("input", matrix, "reduction { op: OP_ARGMIN keepdim: true } ",
                            "placement { origin: [0, 3] full_shape: [2, 9] }")),
      Step("Reduce",
           StrCat("input", file, "reduction { op: OP_VAR correction: 1 skip_nan: true }")),
      Step("Reduce", StrCat("input", streamed, rows), Mode::kEager),
      Step("Reduce", StrCat("input", matrix, "reduction { op: OP_QUANTILE q: [0.9, 0.5] }")),
      Step("Reduce", StrCat("input", file, "reduction { op: OP_TRIMMED_MEAN fraction: 0.2 }")),
      Step("Reduce", StrCat("input", matrix, "reduction { op: OP_TOPK k: 2 } return_state: true")),
      Step("Reduce", StrCat("input", bytes, "reduction { op: OP_HISTOGRAM bins: 3 }")),
      Step("Scan", StrCat("input", bytes, "op: OP_PROD dim: -1 exclusive: true")),
      Step("Scan", StrCat("input", streamed, "op: OP_LOGSUMEXP dim: 0 reverse: true"),
           Mode::kStreamed),
      Step("Merge", StrCat("states", state, "states", state, rows, "return_state: true")),
      Step("BatchReduce", StrCat("inputs", matrix, "inputs", bytes, "tasks { request {", rows,
                                 "} } tasks { input: 1 request { reduction { op: OP_BITXOR } } }")),
      Script({Step("CreateStoredTensor", StrCat("stored_tensor_id: 'a' stored_tensor { tensor",
                                                bytes, "ttl { seconds: 9 } }")),
              Step("Reduce", StrCat("input { stored_tensor: 'storedTensors/a' }", rows)),
              Step("GetStoredTensor", "name: 'storedTensors/a' return_data: true"),
              Step("ListStoredTensors", "page_size: 1"),
              Step("DeleteStoredTensor", "name: 'storedTensors/a'")}),
  };
  const std::string named = "name: 'accumulators/a' generation: 'now' ";
  for (const char* reduction : {"op: OP_MEAN elementwise: true", "op: OP_STD dims: 0"}) {
    seeds.push_back(Script(
        {Step("CreateAccumulator",
              StrCat("accumulator_id: 'a' accumulator { reduction {", reduction, "} }")),
         Step("Contribute", StrCat(named, "contribution_id: 'a' parts { input", matrix, "}")),
         Step("Contribute",
              StrCat(named, "contribution_id: 'b' weight: 3 parts { input", matrix, "}")),
         Step("GetAccumulator", named + "return_state: true"),
         Step("ResetAccumulator", named + "return_output: true", Mode::kStreamed),
         Step("ListAccumulators", ""), Step("DeleteAccumulator", "name: 'accumulators/a'")}));
  }
  return seeds;
}

}  // namespace tensorreduce
