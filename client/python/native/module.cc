// tensorreduce._native. Its Python side checks the arguments first, and _native.pyi has their
// types. Ops, functions and dtypes are numbered as on the wire, where 0 means none.

#include <cstdint>
#include <optional>
#include <vector>

#include "client/python/native/calls.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/vector.h"

namespace tensorreduce::python {
namespace {

template <typename T>
T Known(std::optional<T> value) {
  if (!value) throw nb::value_error("the extension module is not of this package's version");
  return *value;
}

std::optional<DType> DTypeOf(int number) {
  for (const DType dtype : kAllDTypes) {
    if (static_cast<int>(dtype) == number) return dtype;
  }
  return std::nullopt;
}

template <typename T>
T Field(nb::handle message, const char* name) {
  return nb::cast<T>(message.attr(name));
}

Extents ExtentsOf(nb::handle message, const char* name) {
  const auto numbers = Field<std::vector<int64_t>>(message, name);
  return {numbers.begin(), numbers.end()};
}

// From the Python message of that name.
Reduction ReductionOf(nb::handle message) {
  return {.op = Known(OpFromNumber(Field<int>(message, "op"))),
          .dims = Field<std::vector<int>>(message, "dims"),
          .keepdim = Field<bool>(message, "keepdim"),
          .out_dtype = DTypeOf(Field<int>(message, "out_dtype")),
          .skip_nan = Field<bool>(message, "skip_nan"),
          .correction = Field<double>(message, "correction"),
          .last_index = Field<bool>(message, "last_index"),
          .pre = Known(FunctionFromNumber(Field<int>(message, "pre"))),
          .post = Known(FunctionFromNumber(Field<int>(message, "post"))),
          .elementwise = Field<bool>(message, "elementwise"),
          .wrap = Field<bool>(message, "wrap"),
          .order = {.q = Field<std::vector<double>>(message, "q"),
                    .keep_q_dim = Field<bool>(message, "keep_q_dim"),
                    .method = static_cast<QuantileMethod>(Field<int>(message, "method")),
                    .fraction = Field<double>(message, "fraction"),
                    .k = Field<int64_t>(message, "k"),
                    .smallest = Field<bool>(message, "smallest"),
                    .bins = Field<int64_t>(message, "bins"),
                    .range = Field<std::vector<double>>(message, "range"),
                    .edges = Field<std::vector<double>>(message, "edges")}};
}

Request RequestOf(nb::handle message) {
  const auto has = [&](const char* name) { return nb::cast<bool>(message.attr("HasField")(name)); };
  ReduceOptions options{.return_state = Field<bool>(message, "return_state"),
                        .omit_output = Field<bool>(message, "omit_output")};
  if (has("weight")) options.weight = Field<double>(message, "weight");
  if (has("placement")) {
    const nb::object placement = message.attr("placement");
    options.placement = {ExtentsOf(placement, "origin"), ExtentsOf(placement, "full_shape")};
  }
  return {ReductionOf(message.attr("reduction")), options};
}

Scan ScanOf(nb::handle message) {
  return {.op = Known(OpFromNumber(Field<int>(message, "op"))),
          .dim = Field<int>(message, "dim"),
          .reverse = Field<bool>(message, "reverse"),
          .exclusive = Field<bool>(message, "exclusive"),
          .out_dtype = DTypeOf(Field<int>(message, "out_dtype")),
          .skip_nan = Field<bool>(message, "skip_nan"),
          .wrap = Field<bool>(message, "wrap")};
}

void Define(nb::module_& module) {
  // Caches in Python hold these until the process ends.
  nb::set_leak_warnings(false);
  nb::class_<Borrowed>(module, "Borrowed").def_prop_ro("on_gpu", [](const Borrowed& array) {
    return array.device.has_value();
  });
  nb::class_<Lender>(module, "Lender")
      .def(nb::init<nb::object, nb::object, nb::object, bool>(), nb::arg().none(), nb::arg().none(),
           nb::arg(), nb::arg())
      .def("lend", [](const Lender& lender, nb::handle array, int dtype) {
        return Borrowed::From(lender, array, Known(DTypeOf(dtype)));
      });
  nb::class_<Request>(module, "Request");
  module.def("request", RequestOf);
  // Not a method, which torch.compile would call without its object.
  module.def(
      "run",
      [](Request& request, const Borrowed& input, nb::handle prior) {
        return request.Run(input, prior);
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def(
      "run_with",
      [](const Request& request, const Borrowed& input, nb::handle prior, const nb::list& operands,
         int64_t groups, bool same_is_zero) {
        std::vector<const Borrowed*> arrays;
        for (const nb::handle one : operands) arrays.push_back(nb::cast<const Borrowed*>(one));
        return request.RunWith(input, prior, arrays, groups, same_is_zero);
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def("run_all", Request::RunAll);
  module.def(
      "scan",
      [](nb::handle message, const Borrowed& input, const Borrowed* out) {
        return RunScan(ScanOf(message), input, out);
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def(
      "merge",
      [](const std::vector<nb::bytes>& states, nb::handle reduction, const Borrowed* like) {
        return Merge(states,
                     reduction.is_none() ? std::nullopt : std::optional(ReductionOf(reduction)),
                     like);
      },
      nb::arg(), nb::arg().none(), nb::arg().none());
}

}  // namespace
}  // namespace tensorreduce::python

NB_MODULE(_native, module) { tensorreduce::python::Define(module); }  // NOLINT: nanobind's macro.
