// Cuts an input into parts that lie apart in memory, and a reduction of it into reductions of the
// parts whose results join into its own. Nothing here depends on timing or on the server.
//
//   const std::optional<Cut> cut = CutInput(request.input(), options);
//   const std::optional<CutReduction> plan = CutReduction::Plan(request, *cut);
//   ... send plan->PartRequest(i) with cut->Part(i), for each i ...
//   return plan->Join(responses, merge);

#ifndef TENSORREDUCE_CLIENT_INTERNAL_CUT_H_
#define TENSORREDUCE_CLIENT_INTERNAL_CUT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/client_options.h"
#include "tensor/tensor.h"
#include "tensorreduce/v1/reduce.pb.h"

namespace tensorreduce::client_internal {

// Part i holds the positions [bounds[i], bounds[i + 1]) along `dim`.
struct Cut {
  Tensor whole;
  int dim = 0;
  std::vector<int64_t> bounds;

  int parts() const { return static_cast<int>(bounds.size()) - 1; }
  // With only the bytes that it spans, uncopied.
  v1::Tensor Part(int i) const;
};

// How many connections `bytes` of input deserve. Under 2 means one.
int LanesFor(int64_t bytes, const ClientOptions& options);

// Cuts along the outermost dimension in memory. Nullopt for an input that is small, invalid, not
// `data`, or so overlapped that its parts would repeat many bytes.
std::optional<Cut> CutInput(const v1::Tensor& input, const ClientOptions& options);

// The request's own `input` is ignored. If the request is invalid, so is that of some part.
class CutReduction {
 public:
  using Merger = absl::FunctionRef<absl::StatusOr<v1::MergeResponse>(v1::MergeRequest)>;

  // Nullopt if the joined result might differ from that of one call, or needs large states.
  static std::optional<CutReduction> Plan(const v1::ReduceRequest& request, const Cut& cut);

  // Without its input.
  const v1::ReduceRequest& PartRequest(int i) const { return parts_[i]; }
  // Takes each part's response, in order.
  absl::StatusOr<v1::ReduceResponse> Join(const std::vector<v1::ReduceResponse>& responses,
                                          Merger merge) const;

 private:
  std::vector<v1::ReduceRequest> parts_;
  // Where the cut dimension lies in the output, if it is kept.
  std::optional<int> output_dim_;
  // If it is reduced: the request that joins the states, without them.
  v1::MergeRequest merge_;
};

}  // namespace tensorreduce::client_internal

#endif  // TENSORREDUCE_CLIENT_INTERNAL_CUT_H_
