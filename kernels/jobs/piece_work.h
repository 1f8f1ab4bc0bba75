// A job that takes its input a piece at a time, each under a lease that is held for that piece.
//
//   for each piece, in order:
//     { lease = backend.Acquire(); work.Add(*lease, piece, buffer, shared); }
//     send(work.TakeOutput());
//   outcome = work.Finish();

#ifndef TENSORREDUCE_KERNELS_JOBS_PIECE_WORK_H_
#define TENSORREDUCE_KERNELS_JOBS_PIECE_WORK_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "kernels/jobs/pieces.h"
#include "kernels/jobs/shared_pass.h"
#include "kernels/runtime/backend.h"
#include "kernels/runtime/memory_need.h"
#include "kernels/state/outcome.h"
#include "tensor/status_macros.h"

namespace tensorreduce {

// After an error the work can only be destroyed.
class PieceWork {
 public:
  virtual ~PieceWork() = default;

  // What it holds at most, apart from output that has been taken.
  virtual MemoryNeed need() const = 0;
  // How much TakeOutput gives in all.
  virtual int64_t early_bytes() const { return 0; }

  // `buffer` is the one that piece.view lies in, in the backend's memory. All the works of a
  // piece get the same `shared`.
  virtual absl::Status Add(Lease& lease, const Piece& piece, const std::byte* buffer,
                           SharedPass& shared) = 0;
  // The next bytes of the row-major output, if the last piece completed any.
  virtual absl::StatusOr<absl::Cord> TakeOutput() { return absl::Cord(); }

  // A work that rereads is given no pieces by Add. It asks for its own, of any part of the input.
  using UsePiece = absl::FunctionRef<absl::Status(Lease&, const Piece&, const std::byte* buffer)>;
  using ReadPieces = absl::FunctionRef<absl::Status(const Pieces&, UsePiece)>;
  virtual bool rereads() const { return false; }
  virtual absl::Status Reread(ReadPieces) { return absl::OkStatus(); }

  // Its output has the whole view, but only the bytes that were not taken.
  virtual absl::StatusOr<Outcome> Finish() = 0;
};

// Reads pieces of an input that lies whole in the backend's memory. All must outlive the result.
inline auto ReaderOf(Lease& lease, const Piece& whole, const std::byte* buffer) {
  return [&lease, &whole, buffer](const Pieces& pieces, PieceWork::UsePiece use) {
    for (int64_t i = 0; i < pieces.count(); ++i) {
      Piece piece = pieces[i];
      piece.operands = whole.operands.Box(piece.origin, piece.view.shape());
      piece.view = whole.view.Box(piece.origin, piece.view.shape());
      TR_RETURN_IF_ERROR(use(lease, piece, buffer));
    }
    return absl::OkStatus();
  };
}

}  // namespace tensorreduce

#endif  // TENSORREDUCE_KERNELS_JOBS_PIECE_WORK_H_
