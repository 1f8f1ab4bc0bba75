#include "client/python/native/borrowed.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/str_format.h"
#include "dlpack/dlpack.h"
#include "kernels/plan/machine.h"

namespace tensorreduce::python {
namespace {

// What each way of lending gives. Strides count elements, and none means row-major.
struct Lent {
  std::shared_ptr<void> loan;
  std::byte* first;
  Extents shape;
  Extents strides;
  std::optional<int> device;
  void* stream = nullptr;
};

// NumPy lends any dtype this way, as long as its name isn't asked for.
Lent FromBuffer(nb::handle array) {
  struct Held {
    ~Held() { PyBuffer_Release(&buffer); }
    Py_buffer buffer{};
  };
  const auto held = std::make_shared<Held>();
  Py_buffer& buffer = held->buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0) throw nb::python_error();
  Lent lent{held, static_cast<std::byte*>(buffer.buf), {buffer.shape, buffer.shape + buffer.ndim}};
  for (int d = 0; d < buffer.ndim; ++d) lent.strides.push_back(buffer.strides[d] / buffer.itemsize);
  return lent;
}

Lent FromTensor(const DLTensor& tensor, DType dtype, std::shared_ptr<void> loan) {
  if (tensor.dtype.bits * tensor.dtype.lanes != 8 * SizeOf(dtype))
    throw nb::type_error("the array's library lent elements of another size than its dtype's");
  Lent lent{std::move(loan),
            static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
            {tensor.shape, tensor.shape + tensor.ndim}};
  for (int d = 0; tensor.strides != nullptr && d < tensor.ndim; ++d) {
    // CuPy divides a negative stride in bytes as if it had no sign. Going back to bytes mends that.
    const auto bytes =
        static_cast<int64_t>(static_cast<uint64_t>(tensor.strides[d]) * SizeOf(dtype));
    lent.strides.push_back(bytes / SizeOf(dtype));
  }
  const auto [type, id] = tensor.device;
  if (type == kDLCUDA || type == kDLCUDAManaged) {
    lent.device = id;
  } else if (type != kDLCPU && type != kDLCUDAHost) {
    throw nb::type_error(
        absl::StrFormat(
            "the array is on DLPack device type %d; only the CPU and CUDA are supported",
            static_cast<int>(type))
            .c_str());
  }
  return lent;
}

template <typename T>
T* Open(nb::handle capsule, const char* name) {
  void* const pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return static_cast<T*>(pointer);
}

Lent FromExchange(nb::handle capsule, nb::handle array, DType dtype) {
  const auto* const api = Open<const DLPackExchangeAPI>(capsule, "dlpack_exchange_api");
  if (api->header.version.major != DLPACK_MAJOR_VERSION)
    throw nb::type_error("the array's library speaks a later DLPack; upgrade tensorreduce");
  DLManagedTensorVersioned* managed = nullptr;
  if (api->managed_tensor_from_py_object_no_sync(array.ptr(), &managed) != 0)
    throw nb::python_error();
  Lent lent = FromTensor(managed->dl_tensor, dtype, {managed, managed->deleter});
  if (lent.device && api->current_work_stream(kDLCUDA, *lent.device, &lent.stream) != 0)
    throw nb::python_error();
  return lent;
}

// The capsule keeps its name, and so frees the tensor itself.
Lent FromExport(const nb::tuple& exported, DType dtype) {
  Lent lent = FromTensor(Open<DLManagedTensor>(exported[0], "dltensor")->dl_tensor, dtype,
                         std::make_shared<nb::object>(exported[0]));
  lent.stream = PyLong_AsVoidPtr(exported[1].ptr());
  return lent;
}

}  // namespace

Borrowed Borrowed::From(const Lender& lender, nb::handle array, DType dtype) {
  Lent lent = !lender.exchange_api.is_none() ? FromExchange(lender.exchange_api, array, dtype)
              : !lender.export_array.is_none()
                  ? FromExport(nb::tuple(CallBack(lender.export_array, array)), dtype)
                  : FromBuffer(array);
  const int64_t size = SizeOf(dtype);
  int64_t before = 0;
  int64_t span = 0;
  if (std::ranges::find(lent.shape, 0) != lent.shape.end()) {
    lent.strides.clear();
  } else {
    const auto address = reinterpret_cast<intptr_t>(lent.first);
    if (address == 0) throw nb::type_error("the array has a shape, but no memory");
    if (address % size != 0) throw nb::type_error("the array's elements are not aligned; copy it");
    if (lent.strides.empty()) lent.strides = RowMajorStrides(lent.shape);
    span = 1;
    for (size_t d = 0; d < lent.shape.size(); ++d)
      (lent.strides[d] < 0 ? before : span) += (lent.shape[d] - 1) * std::abs(lent.strides[d]);
    if (lent.device) before += (address - before * size) % kBufferAlignment / size;
  }
  return {lender,
          nb::borrow(array),
          std::move(lent.loan),
          lent.first - before * size,
          OkOrRaise(View::Create(dtype, lent.shape, lent.strides, before, (before + span) * size)),
          lent.device,
          lent.stream};
}

Borrowed Borrowed::Sibling(nb::handle shape, DType dtype) const {
  Borrowed made =
      From(lender, CallBack(lender.empty, array, shape, nb::int_(static_cast<int>(dtype))), dtype);
  // Kernels store whole vectors.
  if (made.device != device || made.view.offset() != 0)
    throw nb::type_error("the array's library allocated unaligned memory, or on another device");
  return made;
}

}  // namespace tensorreduce::python
