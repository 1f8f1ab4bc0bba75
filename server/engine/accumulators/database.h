// A SQLite connection, with statuses for errors and values only as bound parameters. One thread at
// a time.
//
//   TR_RETURN_IF_ERROR(database.Run("DELETE FROM accumulators WHERE name = ?", {name}));

#ifndef TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_DATABASE_H_
#define TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_DATABASE_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tensorreduce::accumulators {

class Database {
 public:
  struct Blob {
    std::string_view bytes;
  };
  using Value = std::variant<std::nullptr_t, int64_t, double, std::string_view, Blob>;

  // It lasts until the callback that was given it returns.
  struct Row {
    bool IsNull(int column) const;
    int64_t Integer(int column) const;
    double Real(int column) const;
    // Of a text or a blob.
    std::string_view Bytes(int column) const;

    sqlite3_stmt* statement;
  };

  // A missing or empty file is DATA_LOSS, unless it is to be made.
  static absl::StatusOr<Database> Open(const std::string& path, bool make = false);
  // Until this is called, closing leaves the log as it is, so that a damaged one can be rescued.
  void Trust();

  // Errors are RESOURCE_EXHAUSTED for a full disk, FAILED_PRECONDITION if another connection holds
  // the file, DATA_LOSS if it is damaged, and otherwise UNAVAILABLE.
  absl::Status Run(std::string_view sql, std::initializer_list<Value> parameters = {});
  absl::Status Query(std::string_view sql, std::initializer_list<Value> parameters,
                     absl::FunctionRef<absl::Status(Row)> each);
  // Several statements, with no parameters.
  absl::Status RunScript(const std::string& sql);
  // Commits all that `work` does, or else none of it. After UNKNOWN, later statements see none of
  // it, but it may be in the log, and come back when the file is next opened.
  absl::Status Transact(absl::FunctionRef<absl::Status()> work);

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  Database() = default;
  absl::Status StatusOf(int result) const;

  std::unique_ptr<sqlite3, Close> connection_;
  absl::flat_hash_map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace tensorreduce::accumulators

#endif  // TENSORREDUCE_SERVER_ENGINE_ACCUMULATORS_DATABASE_H_
