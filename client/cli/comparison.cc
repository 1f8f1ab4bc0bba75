#include "client/cli/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <string>

#include "client/cli/commands/tables.h"
#include "client/cli/operand_files.h"
#include "proto/convert.h"
#include "tensor/io/bytes/file_watch.h"
#include "tensor/io/bytes/mapping.h"
#include "tensor/status_macros.h"

namespace tensorreduce::cli {
namespace {

// A server holds the second tensor's share of a call, once for each task that reads it.
constexpr int64_t kCallElements = int64_t{1} << 22;

// Calls `visit` with each element's address, in row-major order.
void ForEachElement(const Tensor& tensor, const auto& visit) {
  absl::Cord data = tensor.data;
  const char* const bytes = data.Flatten().data();
  const int64_t size = SizeOf(tensor.view.dtype());
  tensor.view.ForEachOffset([&](int64_t at) { visit(bytes + at * size); });
}

// A copy, if its elements lie far apart.
absl::StatusOr<Tensor> Compact(const Tensor& box) {
  Tensor trimmed = Trim(box);
  const size_t size = SizeOf(box.view.dtype());
  if (trimmed.data.size() <= 2 * size * box.view.size() + 16) return trimmed;
  std::string elements(size * box.view.size(), '\0');
  char* next = elements.data();
  ForEachElement(trimmed, [&](const char* element) { next = std::copy_n(element, size, next); });
  TR_RETURN_IF_ERROR(CheckStamps(trimmed.data));
  ReleasePages(trimmed.data);
  return Tensor{View::Dense(box.view.dtype(), box.view.shape()), absl::Cord(std::move(elements))};
}

Tensor WhereFinite(const Tensor& a, const Tensor& b) {
  std::string mask(a.view.size(), 1);
  for (const Tensor* tensor : {&a, &b}) {
    char* next = mask.data();
    ForEachElement(*tensor, [&](const char* element) {
      if (!std::isfinite(Scalar::Load(tensor->view.dtype(), element).ToDouble())) *next = 0;
      ++next;
    });
  }
  return {View::Dense(DType::kBool, a.view.shape()), absl::Cord(std::move(mask))};
}

}  // namespace

double Difference::Relative() const {
  return unequal == 0 ? 0 : static_cast<double>(std::sqrt(apart / of_b));
}

double Difference::Cosine() const {
  if (unequal == 0) return 1;
  if (!std::isfinite(apart)) return NAN;
  return static_cast<double>(std::clamp(dot / std::sqrt(of_a * of_b), -1.0L, 1.0L));
}

absl::Status Comparison::Add(const Tensor& a, const Tensor& b, Difference& totals) {
  if (a.view.size() == 0) return absl::OkStatus();
  if (a.view.size() <= kCallElements) {
    TR_ASSIGN_OR_RETURN(const Tensor first, Compact(a));
    TR_ASSIGN_OR_RETURN(const Tensor second, Compact(b));
    left_ -= a.view.size();
    TR_RETURN_IF_ERROR(Call(first, second, /*only_finite=*/false, totals));
    done_ += a.view.size();
    return absl::OkStatus();
  }
  Extents shape = a.view.shape();
  Extents spans(shape.size());
  for (size_t d = 0; d < shape.size(); ++d)
    spans[d] = (shape[d] - 1) * (1 + std::abs(a.view.strides()[d]) + std::abs(b.view.strides()[d]));
  const auto widest = std::ranges::max_element(spans) - spans.begin();
  Extents origin(shape.size(), 0);
  const int64_t size = shape[widest];
  for (const int64_t end : {size / 2, size}) {
    shape[widest] = end - origin[widest];
    TR_RETURN_IF_ERROR(
        Add({a.view.Box(origin, shape), a.data}, {b.view.Box(origin, shape), b.data}, totals));
    origin[widest] = end;
  }
  return absl::OkStatus();
}

absl::Status Comparison::Call(const Tensor& a, const Tensor& b, bool only_finite,
                              Difference& totals) {
  v1::BatchReduceRequest batch;
  *batch.add_inputs() = ToProto(a);
  *batch.add_inputs() = ToProto(b);
  v1::Operands minus;
  *minus.mutable_minus() = batch.inputs(1);
  minus.set_same_is_zero(true);
  Lend(minus, session_);
  const auto add = [&](v1::Op op, int input) -> v1::ReduceRequest& {
    v1::BatchReduceRequest::Task& task = *batch.add_tasks();
    task.set_input(input);
    v1::Reduction& reduction = *task.mutable_request()->mutable_reduction();
    reduction.set_op(op);
    reduction.set_out_dtype(v1::DATA_TYPE_FLOAT64);
    return *task.mutable_request();
  };
  *add(v1::OP_COUNT_NONZERO, 0).mutable_operands() = minus;
  *add(v1::OP_ABSMAX, 0).mutable_operands() = minus;
  v1::ReduceRequest& distance = add(v1::OP_SUM, 0);
  *distance.mutable_operands() = minus;
  distance.mutable_reduction()->set_pre(v1::FUNCTION_SQUARE);
  distance.mutable_reduction()->set_post(v1::FUNCTION_SQRT);
  v1::ReduceRequest& product = add(v1::OP_SUM, 0);
  *product.mutable_operands()->mutable_weights() = minus.minus();
  const v1::Tensor mask = only_finite ? ToProto(WhereFinite(a, b)) : v1::Tensor();
  for (v1::ReduceRequest* request : {&product, &add(v1::OP_L2NORM, 0), &add(v1::OP_L2NORM, 1)}) {
    request->mutable_reduction()->set_skip_nan(true);
    if (only_finite) *request->mutable_operands()->mutable_where() = mask;
  }

  // Each element travels about six times.
  const int64_t each = int64_t{SizeOf(a.view.dtype())} * 6;
  const absl::StatusOr<v1::BatchReduceResponse> response =
      client_.BatchReduce(batch, session_.Watched(nullptr, done_ * each, left_ * each));
  TR_RETURN_IF_ERROR(session_.TakeBack());
  TR_RETURN_IF_ERROR(response.status());
  std::array<long double, 6> found{};
  if (response->results_size() != std::ssize(found))
    return absl::InternalError("the reply lacks results");
  for (int i = 0; i < std::ssize(found); ++i) {
    TR_ASSIGN_OR_RETURN(const Scalar value, ValueOf(response->results(i)));
    found[i] = value.ToDouble();
  }
  const auto [unequal, most, apart, dot, of_a, of_b] = found;
  if (!only_finite && std::isinf(of_a + of_b)) return Call(a, b, /*only_finite=*/true, totals);
  totals.unequal += static_cast<int64_t>(unequal);
  if (std::isnan(most) || most > totals.most) totals.most = static_cast<double>(most);
  totals.apart += apart * apart;
  // The law of cosines serves where a float64 can't hold the dot product.
  const bool fits = of_a * of_b == 0 || (of_a * of_b > 1e-280L && of_a * of_b < 1e280L);
  totals.dot += fits ? dot : (of_a * of_a + of_b * of_b - apart * apart) / 2;
  totals.of_a += of_a * of_a;
  totals.of_b += of_b * of_b;
  return absl::OkStatus();
}

}  // namespace tensorreduce::cli
