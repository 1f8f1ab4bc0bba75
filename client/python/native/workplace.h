// Runs work beside a borrowed array: on its GPU and stream, or on the process's pool of threads.

#ifndef TENSORREDUCE_CLIENT_PYTHON_NATIVE_WORKPLACE_H_
#define TENSORREDUCE_CLIENT_PYTHON_NATIVE_WORKPLACE_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "client/python/native/borrowed.h"
#include "kernels/runtime/backend.h"

namespace tensorreduce::python {

// These are called with the GIL, and release it for `work`, which must touch no Python object. They
// raise its error.
void WorkOnHost(absl::FunctionRef<absl::Status()> work);
void WorkBeside(const Borrowed& array, absl::FunctionRef<absl::Status(Lease&, Allocator&)> work);

}  // namespace tensorreduce::python

#endif  // TENSORREDUCE_CLIENT_PYTHON_NATIVE_WORKPLACE_H_
