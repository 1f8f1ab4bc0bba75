// NumPy's basic indexing, written as text.
//
//   TR_ASSIGN_OR_RETURN(View corner, Slice(matrix, "[::-1, :3].T"));

#ifndef TENSORREDUCE_TENSOR_SLICE_H_
#define TENSORREDUCE_TENSOR_SLICE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "tensor/view.h"

namespace tensorreduce {

// Returns the view of the same buffer that `base<numpy_syntax>` is in NumPy. The text is a chain of
// `.T` and `[item, ...]`, where an item is an integer, `start:stop:step`, `...`, `None` or
// `np.newaxis`. An empty chain gives `base`. Errors are INVALID_ARGUMENT and name the column.
absl::StatusOr<View> Slice(const View& base, std::string_view numpy_syntax);

}  // namespace tensorreduce

#endif  // TENSORREDUCE_TENSOR_SLICE_H_
