#include "client/python/native/calls.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "client/python/native/workplace.h"
#include "kernels/jobs/merge_job.h"
#include "kernels/jobs/operand_cells.h"
#include "kernels/jobs/order_job.h"
#include "kernels/jobs/piecewise_reduction.h"
#include "kernels/jobs/scan_job.h"
#include "kernels/jobs/shared_pass.h"
#include "tensor/status_macros.h"

namespace tensorreduce::python {
namespace {

// Low enough that no count of their bytes overflows.
constexpr int64_t kMaxOutputs = int64_t{1} << 48;

// The caller keeps the bytes alive.
absl::Cord Unowned(const void* data, size_t size) {
  return absl::MakeCordFromExternal(std::string_view(static_cast<const char*>(data), size), [] {});
}

nb::bytes ToBytes(const absl::Cord& cord) {
  nb::bytes bytes(static_cast<const char*>(nullptr), cord.size());
  CopyCord(cord, reinterpret_cast<std::byte*>(PyBytes_AsString(bytes.ptr())));
  return bytes;
}

nb::tuple ToTuple(const Extents& shape) {
  nb::list sizes;
  for (const int64_t size : shape) sizes.append(size);
  return nb::tuple(sizes);
}

bool SameView(const View& a, const View& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && a.strides() == b.strides() &&
         a.offset() == b.offset();
}

absl::Status SetPrior(ReduceJob& job, Lease& lease, const Borrowed& prior, bool beside_input) {
  if (beside_input && job.input().size() > 0) {
    job.SetResidentPrior(prior.buffer);
    return absl::OkStatus();
  }
  const int64_t size = SizeOf(prior.view.dtype());
  const int64_t begin = prior.view.span_begin() * size;
  const int64_t end = prior.view.span_end() * size;
  // A copy: a GPU would read pinned memory after the call, and an empty input is finished here.
  HostBytes bytes(end);
  if (!prior.device) {
    std::copy(prior.buffer + begin, prior.buffer + end, bytes.data() + begin);
  } else if (end > 0) {
    TR_RETURN_IF_ERROR(lease.Download(prior.buffer + begin, bytes.span().subspan(begin)));
  }
  return job.SetPrior(std::move(bytes).ToCord());
}

nb::object ToPython(const Borrowed& result, const std::optional<Borrowed>& second) {
  return second ? nb::make_tuple(result.array, second->array) : result.array;
}

struct Answer {
  nb::tuple ToTuple() const {
    return nb::make_tuple(result ? ToPython(*result, second) : nb::none(),
                          state ? nb::object(ToBytes(*state)) : nb::none());
  }

  std::optional<Borrowed> result;
  std::optional<Borrowed> second;
  std::optional<absl::Cord> state;
};

}  // namespace

struct Request::Prepared {
  Answer MakeResults(const Borrowed& input) const {
    if (!gives_result) return {};
    Answer answer = {input.Sibling(output_shape, job.output_dtype())};
    const StateHeader& header = job.header();
    if (header.op == Op::kTopK) answer.second = input.Sibling(output_shape, DType::kInt64);
    if (header.histogram() != nullptr)
      answer.second = input.Sibling(nb::make_tuple(header.histogram()->bins + 1), DType::kFloat64);
    return answer;
  }

  // `how` is its plan, or another for the same job.
  absl::Status Run(Lease& lease, Allocator& memory, const std::optional<Plan>& how,
                   const Borrowed& input, Answer& answer) const {
    std::byte* const results = answer.result ? answer.result->buffer : nullptr;
    std::byte* const second = answer.second ? answer.second->buffer : nullptr;
    TR_ASSIGN_OR_RETURN(
        Outcome outcome,
        order ? order->RunInto(lease, input.buffer, {results, reinterpret_cast<int64_t*>(second)})
        : how ? job.RunInto(lease, *how, input.buffer, results)
              : ReduceResident(job, lease, memory, input.buffer));
    answer.state = std::move(outcome.state);
    for (const auto& [tensor, to] :
         {std::pair{&outcome.output, results}, {&outcome.second_output, second}}) {
      if (*tensor && !(*tensor)->data.empty())
        TR_RETURN_IF_ERROR(lease.Upload((*tensor)->data, to));
    }
    return absl::OkStatus();
  }

  nb::tuple Answered(const Borrowed& input) const {
    Answer answer = MakeResults(input);
    WorkBeside(input, [&](Lease& lease, Allocator& memory) {
      return Run(lease, memory, plan, input, answer);
    });
    return answer.ToTuple();
  }

  bool gives_result;
  std::optional<int> device;
  ReduceJob job;
  nb::tuple output_shape;
  // None for an empty input, an order statistic, or operands that need more than one.
  std::optional<Plan> plan;
  std::optional<OrderJob> order;
};

std::shared_ptr<const Request::Prepared> Request::Prepare(const Borrowed& input, nb::handle prior,
                                                          Operands operands) const {
  ReduceOptions options = options_;
  options.operands = std::move(operands);
  options.state = nb::isinstance<nb::bytes>(prior);
  const Borrowed* const earlier = options.state ? nullptr : nb::cast<const Borrowed*>(prior);
  absl::Cord state;
  if (options.state) state = Unowned(PyBytes_AsString(prior.ptr()), nb::len(prior));
  if (earlier != nullptr) {
    if (earlier->device && (earlier->device != input.device || earlier->stream != input.stream))
      throw nb::type_error("the prior is on a GPU or a stream that the input is not on");
    options.accumulator = earlier->view;
  }
  ReduceJob job = OkOrRaise(ReduceJob::Create(input.view, reduction_, options));
  if (job.size().elements > kMaxOutputs)
    OkOrRaise(absl::ResourceExhaustedError("no memory holds more than 2^48 results"));
  std::optional<Plan> plan;
  std::optional<OrderJob> order;
  WorkBeside(input, [&](Lease& lease, Allocator&) -> absl::Status {
    if (options.state) TR_RETURN_IF_ERROR(job.SetPrior(state));
    if (earlier != nullptr)
      TR_RETURN_IF_ERROR(SetPrior(job, lease, *earlier, earlier->device == input.device));
    const bool plain = !job.operands().any();
    if (job.header().order && plain) order.emplace(job);
    if (input.view.size() > 0 && !job.header().order && !job.header().binned)
      plan = job.MakePlan(lease.machine());
    if (plan && !plain && !IsOnePlan(job, *plan)) plan.reset();
    return absl::OkStatus();
  });
  nb::tuple shape = ToTuple(job.output_shape());
  return std::make_shared<Prepared>(!options.omit_output, input.device, std::move(job),
                                    std::move(shape), std::move(plan), std::move(order));
}

std::shared_ptr<const Request::Prepared> Request::PrepareOrRepeat(const Borrowed& input) {
  std::shared_ptr<const Prepared> prepared = last_;
  if (!prepared || prepared->device != input.device || !SameView(prepared->job.input(), input.view))
    last_ = prepared = Prepare(input, nb::none());
  return prepared;
}

nb::tuple Request::Run(const Borrowed& input, nb::handle prior) {
  return (prior.is_none() ? PrepareOrRepeat(input) : Prepare(input, prior))->Answered(input);
}

nb::tuple Request::RunWith(const Borrowed& input, nb::handle prior,
                           const std::vector<const Borrowed*>& arrays, int64_t groups,
                           bool same_is_zero) const {
  Operands operands = {.groups = groups, .same_is_zero = same_is_zero};
  for (const Role role : kOperandRoles) {
    const Borrowed* const array = arrays.at(role);
    if (array == nullptr) continue;
    if (array->device != input.device || array->stream != input.stream) {
      throw nb::type_error(
          absl::StrCat(kRoleNames[role], " is on a GPU or a stream that the input is not on")
              .c_str());
    }
    operands.of[role] = {array->view, array->buffer};
  }
  return Prepare(input, prior, std::move(operands))->Answered(input);
}

nb::list Request::RunAll(const std::vector<Request*>& requests, const Borrowed& input) {
  std::vector<std::shared_ptr<const Prepared>> all;
  std::vector<ReduceJob> jobs;
  std::vector<Answer> answers;
  for (Request* const request : requests) {
    const Prepared& prepared = *all.emplace_back(request->PrepareOrRepeat(input));
    jobs.push_back(prepared.job);
    answers.push_back(prepared.MakeResults(input));
  }
  WorkBeside(input, [&](Lease& lease, Allocator& memory) -> absl::Status {
    SharedPass shared(jobs);
    for (size_t i = 0; i < jobs.size(); ++i) {
      std::optional<Plan> plan;
      if (all[i]->plan) {
        TR_ASSIGN_OR_RETURN(plan, shared.PlanFor(lease, jobs[i], input.buffer));
      }
      TR_RETURN_IF_ERROR(all[i]->Run(lease, memory, plan, input, answers[i]));
    }
    return absl::OkStatus();
  });
  nb::list list;
  for (const Answer& answer : answers) list.append(answer.ToTuple());
  return list;
}

nb::object RunScan(const Scan& scan, const Borrowed& input, const Borrowed* out) {
  const ScanJob job = OkOrRaise(ScanJob::Create(input.view, scan));
  const Borrowed result =
      out != nullptr ? *out : input.Sibling(ToTuple(input.view.shape()), job.output_dtype());
  if (input.view.size() == 0) return result.array;
  WorkBeside(input, [&](Lease& lease, Allocator&) {
    return job.RunInto(lease, job.MakePlan(lease.machine()), input.buffer, result.buffer);
  });
  return result.array;
}

nb::object Merge(const std::vector<nb::bytes>& states, const std::optional<Reduction>& reduction,
                 const Borrowed* like) {
  if (states.empty()) OkOrRaise(absl::InvalidArgumentError("states is empty; send at least one"));
  std::vector<absl::Cord> cords;
  cords.reserve(states.size());
  for (const nb::bytes& state : states) cords.push_back(Unowned(state.data(), state.size()));
  Outcome outcome;
  WorkOnHost([&]() -> absl::Status {
    MergeJob job(reduction, {.output = like != nullptr, .state = like == nullptr});
    for (const absl::Cord& state : cords) TR_RETURN_IF_ERROR(job.Add(state));
    TR_ASSIGN_OR_RETURN(outcome, std::move(job).Finish());
    return absl::OkStatus();
  });
  if (!outcome.output || like == nullptr) return ToBytes(outcome.state.value_or(absl::Cord()));
  const auto copied = [&](const Tensor& tensor) {
    Borrowed array = like->Sibling(ToTuple(tensor.view.shape()), tensor.view.dtype());
    CopyCord(tensor.data, array.buffer);
    return array;
  };
  return ToPython(copied(*outcome.output), outcome.second_output
                                               ? std::optional(copied(*outcome.second_output))
                                               : std::nullopt);
}

}  // namespace tensorreduce::python
