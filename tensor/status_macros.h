// Early returns for absl::Status and absl::StatusOr.

#ifndef TENSORREDUCE_TENSOR_STATUS_MACROS_H_
#define TENSORREDUCE_TENSOR_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"

#define TR_RETURN_IF_ERROR(expression)                                            \
  do {                                                                            \
    if (absl::Status tr_status = (expression); !tr_status.ok()) return tr_status; \
  } while (false)

// TR_ASSIGN_OR_RETURN(const View view, View::Create(...));
#define TR_ASSIGN_OR_RETURN(target, ...) \
  TR_ASSIGN_OR_RETURN_AS(TR_CONCAT(tr_status_or_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TR_ASSIGN_OR_RETURN_AS(name, target, ...)  \
  auto name = (__VA_ARGS__);                       \
  if (!name.ok()) return std::move(name).status(); \
  target = *std::move(name)
// NOLINTEND(bugprone-macro-parentheses)
#define TR_CONCAT(a, b) TR_CONCAT_EXPANDED(a, b)
#define TR_CONCAT_EXPANDED(a, b) a##b

#endif  // TENSORREDUCE_TENSOR_STATUS_MACROS_H_
