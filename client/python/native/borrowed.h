// A Python array, read where it lies. All of this needs the GIL.

#ifndef TENSORREDUCE_CLIENT_PYTHON_NATIVE_BORROWED_H_
#define TENSORREDUCE_CLIENT_PYTHON_NATIVE_BORROWED_H_

#include <cstddef>
#include <memory>
#include <optional>

#include "client/python/native/errors.h"
#include "tensor/view.h"

namespace tensorreduce::python {

// How to reach and make the arrays of one library. _libraries.py says what each member does.
struct Lender {
  nb::object exchange_api;
  nb::object export_array;
  nb::object empty;
  bool waits;
};

struct Borrowed {
  // Raises TypeError for an array that no kernel can read.
  static Borrowed From(const Lender& lender, nb::handle array, DType dtype);

  // A new row-major array of the same library, on the same device.
  Borrowed Sibling(nb::handle shape, DType dtype) const;
  std::byte* first() const { return buffer + view.offset() * SizeOf(view.dtype()); }

  Lender lender;
  nb::object array;
  // Keeps the memory lent.
  std::shared_ptr<void> loan;
  // What `view` lies in. On a GPU it is aligned, and so may start before the array's memory.
  std::byte* buffer;
  View view;
  // None for the CPU.
  std::optional<int> device;
  void* stream;
};

}  // namespace tensorreduce::python

#endif  // TENSORREDUCE_CLIENT_PYTHON_NATIVE_BORROWED_H_
