#include "tests/soak/bad_requests.h"

#include <array>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/unknown_field_set.h"
#include "tensorreduce/v1/reduce.pb.h"
#include "tests/requests.h"

namespace tensorreduce::soak {
namespace {

using enum absl::StatusCode;
using Request = v1::ReduceRequest;

struct Flaw {
  absl::StatusCode code;
  // In the error's message.
  const char* text;
  // One of these is set. The second spoils the request's stream.
  void (*in_request)(Request&);
  void (*in_stream)(Framed&);
};

constexpr auto kFlaws = std::to_array<Flaw>({
    {kInvalidArgument, "dims", [](Request& r) { r.mutable_reduction()->add_dims(40); }},
    {kInvalidArgument, "op", [](Request& r) { r.mutable_reduction()->set_op(v1::Op{99}); }},
    {kInvalidArgument, "input", [](Request& r) { r.mutable_input()->set_offset(1 << 30); }},
    {kInvalidArgument, "state", [](Request& r) { r.mutable_state()->set_data("no state"); }},
    {kNotFound, "absent",
     [](Request& r) { r.mutable_input()->set_stored_tensor("storedTensors/absent"); }},
    {kUnimplemented, "1000", [](Request& r) { r.mutable_unknown_fields()->AddVarint(1000, 1); }},
    {kResourceExhausted, "--max-elements",
     [](Request& r) { r.mutable_input()->set_shape(0, int64_t{1} << 40); }},
    {kResourceExhausted, "--max-m",
     [](Request& r) {
       v1::Tensor& input = *r.mutable_input();
       input.mutable_shape()->resize(1, 0);
       input.set_shape(0, 1 << 30);
       input.mutable_strides()->Clear();
       input.add_strides(0);
       r.mutable_reduction()->Clear();
       r.mutable_reduction()->set_op(v1::OP_MEAN);
       r.mutable_reduction()->set_elementwise(true);
       r.set_return_state(true);
     }},
    {kInvalidArgument, "ended after", nullptr, [](Framed& f) { f.messages.pop_back(); }},
    {kInvalidArgument, "more than", nullptr,
     [](Framed& f) { f.messages.push_back(f.messages.back()); }},
    {kInvalidArgument, "second header", nullptr,
     [](Framed& f) { f.messages.back() = f.messages.front(); }},
    {kInvalidArgument, "must start", nullptr,
     [](Framed& f) { f.messages.erase(f.messages.begin()); }},
    {kInvalidArgument, "", nullptr, [](Framed& f) { f.messages.back() = "\xff\xff\xff"; }},
    {kResourceExhausted, "--max-message-bytes", nullptr,
     [](Framed& f) {
       static const absl::Cord huge(std::string(kMessageBytes + 1, 'x'));
       f = Unary(Request());
       f.messages = {huge};
     }},
});

}  // namespace

absl::Status SendBadRequest(Caller& caller, const Problem& problem) {
  const size_t number = caller.random().Bits() % kFlaws.size();
  const Flaw& flaw = kFlaws[number];
  Request request = tests::ToMessage(problem.input, problem.reductions[0].ask, {});
  absl::Status status;
  if (flaw.in_request != nullptr) {
    flaw.in_request(request);
    status = caller.Ask<v1::ReduceResponse>(request).status();
  } else {
    Framed call = Streamed(request, caller.random());
    flaw.in_stream(call);
    v1::ReduceResponse response;
    status = caller.Send(call, response);
  }
  return Require(status.code() == flaw.code && absl::StrContains(status.message(), flaw.text),
                 absl::StrCat("flaw ", number, " gives ", absl::StatusCodeToString(flaw.code),
                              " with \"", flaw.text, "\", not ", status.ToString()));
}

}  // namespace tensorreduce::soak
