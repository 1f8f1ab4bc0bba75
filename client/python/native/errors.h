// Turns a status into the exception that Client would raise for it.

#ifndef TENSORREDUCE_CLIENT_PYTHON_NATIVE_ERRORS_H_
#define TENSORREDUCE_CLIENT_PYTHON_NATIVE_ERRORS_H_

#include <utility>

#include "absl/status/statusor.h"
#include "nanobind/nanobind.h"

namespace tensorreduce::python {

namespace nb = nanobind;

// Both need the GIL. If a signal handler's exception interrupted the work, that is raised instead.
inline void OkOrRaise(const absl::Status& status) {
  if (status.ok()) return;
  if (PyErr_Occurred() == nullptr) {
    const nb::object error =
        nb::module_::import_("tensorreduce._errors")
            .attr("error_for")(status.raw_code(),
                               nb::str(status.message().data(), status.message().size()));
    PyErr_SetObject(error.type().ptr(), error.ptr());
  }
  throw nb::python_error();
}

template <typename T>
T OkOrRaise(absl::StatusOr<T> result) {
  OkOrRaise(result.status());
  return *std::move(result);
}

}  // namespace tensorreduce::python

#endif  // TENSORREDUCE_CLIENT_PYTHON_NATIVE_ERRORS_H_
