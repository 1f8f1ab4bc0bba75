#include "client/cli/commands/second_outputs.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/rendering/bars.h"
#include "client/cli/rendering/output.h"
#include "proto/convert.h"
#include "tensor/io/escape.h"
#include "tensor/io/write.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

bool AreEdges(const v1::Tensor& second) { return second.dtype() == v1::DATA_TYPE_FLOAT64; }

bool CanDraw(const Tensor& counts, const Tensor& edges) {
  return counts.view.dtype() == DType::kInt64 && counts.view.size() > 0 &&
         counts.view.size() + 1 == edges.view.size() &&
         counts.view.shape().back() == counts.view.size() &&
         std::ssize(edges.data) >= edges.view.size() * 8;
}

}  // namespace

absl::StatusOr<std::vector<NamedTensor>> WithSecondOutputs(const Command& command,
                                                           std::vector<NamedTensor> results,
                                                           const std::vector<v1::Tensor>& seconds,
                                                           Session& session) {
  const auto some = std::ranges::find_if(seconds, &v1::Tensor::has_data);
  if (some == seconds.end()) return results;
  if (command.csv ||
      (!command.output.empty() && !CheckTensorCount(OutputFormatOf(command), 2).ok())) {
    session.Note(LeftOutNote(*some));
    return results;
  }
  const bool named = ShowsNames(command, results);
  const bool draws = session.out_is_terminal() && command.output.empty() && !command.json;
  std::vector<NamedTensor> all;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!seconds[i].has_data()) {
      all.push_back(std::move(results[i]));
      continue;
    }
    TR_ASSIGN_OR_RETURN(Tensor second, FromProto(seconds[i], "the reply's second output"));
    const bool edges = AreEdges(seconds[i]);
    if (draws && edges && CanDraw(results[i].tensor, second)) {
      session.out() << (named ? EscapeForTerminal(results[i].name) + ":\n" : "")
                    << RenderBars(results[i].tensor, second);
      continue;
    }
    const std::string prefix = named ? results[i].name + "." : "";
    all.push_back({prefix + (edges ? "counts" : "values"), std::move(results[i].tensor)});
    all.push_back({prefix + (edges ? "edges" : "indices"), std::move(second)});
  }
  return all;
}

std::string LeftOutNote(const v1::Tensor& second) {
  return absl::StrCat("this format holds one tensor, so the ",
                      AreEdges(second) ? "edges" : "indices",
                      " are left out; npz, safetensors and json hold both");
}

}  // namespace tensorreduce::cli
