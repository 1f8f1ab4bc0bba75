// The same request gives the same bits, whatever else is going on.

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "kernels/cpu/backend.h"
#include "tests/conformance/fixture.h"

namespace tensorreduce::tests {
namespace {

using enum DType;
using enum Op;

struct Request {
  absl::StatusOr<Reply> Send(const Caller& caller, const Tensor& data) const {
    return scan ? caller.Cumulate(data, *scan)
                : caller.Reduce(data, reduction, {.return_state = reduction.out_dtype.has_value()});
  }
  std::string Describe() const {
    return scan ? tests::Describe(input, *scan) : tests::Describe(input, reduction);
  }

  Tensor input;
  Reduction reduction;
  std::optional<Scan> scan;
  // What it gave on a quiet backend.
  Reply first;
};

class SameBits : public Conformance {
 protected:
  // Split across blocks and threads. A float64 result shows any change in the order of addition.
  std::vector<Request> Requests() const {
    const bool scans = op() == kSum || op() == kProd || op() == kLogSumExp;
    std::vector<Request> requests;
    for (const Geometry& geometry : LargeGeometries()) {
      const Reduction reduction = {.op = op(), .dims = geometry.dims, .out_dtype = kFloat64};
      const DType dtype = geometry.shape.size() == 2 ? kFloat64 : kFloat32;
      const Tensor input = RandomInput(dtype, geometry, reduction);
      requests.push_back({input, reduction});
      // With no state and no conversion, the kernel that reduces it also finishes it.
      requests.push_back({input, {.op = op(), .dims = geometry.dims}});
      if (scans && geometry.shape.size() <= 2 && geometry.strides.empty()) {
        requests.push_back({input, {}, Scan{.op = op(), .dim = 0}});
      }
    }
    for (Request& request : requests) {
      request.first = request.Send(caller(), request.input).value_or(Reply{});
    }
    return requests;
  }
};
TR_INSTANTIATE_ON_BOTH_BACKENDS(SameBits, Ops{kSum, kProd, kVar, kL2Norm, kLogSumExp});

TEST_P(SameBits, AcrossRepeatsAndUnderLoad) {
  const std::vector<Request> requests = Requests();
  // More callers than leases, each going round from a different start.
  std::vector<std::vector<absl::StatusOr<Reply>>> replies(backend().capacity() + 1);
  {
    std::vector<std::jthread> threads;
    threads.reserve(replies.size());
    for (size_t t = 0; t < replies.size(); ++t) {
      threads.emplace_back([&, t] {
        for (size_t i = 0; i < requests.size(); ++i) {
          const Request& request = requests[(t + i) % requests.size()];
          replies[t].push_back(request.Send(caller(), request.input));
        }
      });
    }
  }
  for (size_t t = 0; t < replies.size(); ++t) {
    for (size_t i = 0; i < requests.size(); ++i) {
      const Request& request = requests[(t + i) % requests.size()];
      ExpectSameBits(replies[t][i], request.first, request.Describe());
    }
  }
}

TEST_P(SameBits, HoweverTheBytesWereSplit) {
  for (const Request& request : Requests()) {
    for (const int64_t longest : {1500, 300'000}) {
      ExpectSameBits(request.Send(caller(), Fragmented(request.input, longest, seed())),
                     request.first, request.Describe());
    }
  }
}

using CpuSameBits = SameBits;
INSTANTIATE_TEST_SUITE_P(cpu, CpuSameBits,
                         testing::ValuesIn(Instances(false,
                                                     {kSum, kProd, kVar, kL2Norm, kLogSumExp})),
                         InstanceName);

TEST_P(CpuSameBits, WhateverTheThreadCount) {
  const std::vector<Request> requests = Requests();
  for (const int threads : {1, 3, 8}) {
    SCOPED_TRACE(threads);
    const std::unique_ptr<Backend> other = CreateCpuBackend({.threads = threads});
    for (const Request& request : requests) {
      ExpectSameBits(request.Send(Caller(*other), request.input), request.first,
                     request.Describe());
    }
  }
}

}  // namespace
}  // namespace tensorreduce::tests
