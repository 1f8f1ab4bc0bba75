// The jobs of kernels/, run on borrowed arrays. All of this needs the GIL, and raises its errors.

#ifndef TENSORREDUCE_CLIENT_PYTHON_NATIVE_CALLS_H_
#define TENSORREDUCE_CLIENT_PYTHON_NATIVE_CALLS_H_

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "client/python/native/borrowed.h"
#include "kernels/jobs/reduce_job.h"
#include "kernels/ops/reduction.h"

namespace tensorreduce::python {

// A reduction that may be run many times. It keeps its last plan, as a loop repeats its shapes.
class Request {
 public:
  Request(Reduction reduction, ReduceOptions options)
      : reduction_(std::move(reduction)), options_(std::move(options)) {}

  // The result and the state, each None unless it was asked for. A result with a second output is a
  // pair. `prior` is None, the bytes of a state, or a Borrowed on the host or on the input's
  // device.
  nb::tuple Run(const Borrowed& input, nb::handle prior);
  // The same with operands, which lie beside the input. `arrays` is by role, with null for none.
  nb::tuple RunWith(const Borrowed& input, nb::handle prior,
                    const std::vector<const Borrowed*>& arrays, int64_t groups,
                    bool same_is_zero) const;
  // The same for each of several, which have no priors or operands and share what passes they can.
  static nb::list RunAll(const std::vector<Request*>& requests, const Borrowed& input);

 private:
  struct Prepared;

  std::shared_ptr<const Prepared> PrepareOrRepeat(const Borrowed& input);
  std::shared_ptr<const Prepared> Prepare(const Borrowed& input, nb::handle prior,
                                          Operands operands = {}) const;

  Reduction reduction_;
  ReduceOptions options_;
  std::shared_ptr<const Prepared> last_;
};

// `out`, if there is one, is row-major and has the result's dtype and shape.
nb::object RunScan(const Scan& scan, const Borrowed& input, const Borrowed* out);

// The merged state or, if `like` is given, its result as an array of that library on the host.
nb::object Merge(const std::vector<nb::bytes>& states, const std::optional<Reduction>& reduction,
                 const Borrowed* like);

}  // namespace tensorreduce::python

#endif  // TENSORREDUCE_CLIENT_PYTHON_NATIVE_CALLS_H_
