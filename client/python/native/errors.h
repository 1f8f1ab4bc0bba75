// Calls back into Python, and turns a status into the exception that Client would raise for it.

#ifndef TENSORREDUCE_CLIENT_PYTHON_NATIVE_ERRORS_H_
#define TENSORREDUCE_CLIENT_PYTHON_NATIVE_ERRORS_H_

#include <unistd.h>

#include <utility>

#include "absl/status/statusor.h"
#include "nanobind/nanobind.h"

namespace tensorreduce::python {

namespace nb = nanobind;

// Runs a function of Python's C API that may wait for the GIL. If Python is exiting, it ends a
// daemon thread there by unwinding it, and our destructors would touch objects that are gone. So
// the thread sleeps instead, as Python 3.14 has it do.
auto SleepIfExiting(const auto& function) {
  try {
    return function();
  } catch (...) {
    for (;;) pause();
  }
}

template <typename... Handles>
nb::object CallBack(nb::handle function, const Handles&... arguments) {
  PyObject* const result = SleepIfExiting(
      [&] { return PyObject_CallFunctionObjArgs(function.ptr(), arguments.ptr()..., nullptr); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// Both need the GIL. If a signal handler's exception interrupted the work, that is raised instead.
inline void OkOrRaise(const absl::Status& status) {
  if (status.ok()) return;
  if (PyErr_Occurred() == nullptr) {
    const nb::object error = CallBack(
        nb::module_::import_("tensorreduce._errors").attr("error_for"), nb::int_(status.raw_code()),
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
