#include "server/engine/accumulators/database.h"

#include <sqlite3.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "tensor/status_macros.h"

namespace tensorreduce::accumulators {
namespace {

int Bind(sqlite3_stmt* statement, int index, const Database::Value& value) {
  // SQLite takes a null pointer for NULL, whatever the size.
  const auto data = [](std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); };
  return std::visit(
      absl::Overload{[&](std::nullptr_t) { return sqlite3_bind_null(statement, index); },
                     [&](int64_t number) { return sqlite3_bind_int64(statement, index, number); },
                     [&](double number) { return sqlite3_bind_double(statement, index, number); },
                     [&](std::string_view text) {
                       return sqlite3_bind_text64(statement, index, data(text), text.size(),
                                                  SQLITE_STATIC, SQLITE_UTF8);
                     },
                     [&](Database::Blob blob) {
                       return sqlite3_bind_blob64(statement, index, data(blob.bytes),
                                                  blob.bytes.size(), SQLITE_STATIC);
                     }},
      value);
}

}  // namespace

bool Database::Row::IsNull(int column) const {
  return sqlite3_column_type(statement, column) == SQLITE_NULL;
}
int64_t Database::Row::Integer(int column) const { return sqlite3_column_int64(statement, column); }
double Database::Row::Real(int column) const { return sqlite3_column_double(statement, column); }
std::string_view Database::Row::Bytes(int column) const {
  const auto* const data = static_cast<const char*>(sqlite3_column_blob(statement, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement, column))};
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

absl::StatusOr<Database> Database::Open(const std::string& path, bool make) {
  // SQLite would take it for a new one, and delete its log.
  if (std::error_code error; !make && std::filesystem::file_size(path, error) == 0)
    return absl::DataLossError("the database has been emptied");
  Database database;
  sqlite3* connection = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (make ? SQLITE_OPEN_CREATE : 0);
  const int result = sqlite3_open_v2(path.c_str(), &connection, flags, nullptr);
  database.connection_.reset(connection);
  TR_RETURN_IF_ERROR(database.StatusOf(result));
  sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, make ? 0 : 1, nullptr);
  return database;
}

void Database::Trust() {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

absl::Status Database::StatusOf(int result) const {
  if (result == SQLITE_OK || result == SQLITE_DONE) return absl::OkStatus();
  std::string message = sqlite3_errmsg(connection_.get());
  const int cause = result == SQLITE_IOERR || result == SQLITE_CANTOPEN
                        ? sqlite3_system_errno(connection_.get())
                        : 0;
  if (cause != 0) absl::StrAppend(&message, ": ", std::generic_category().message(cause));
  if (result == SQLITE_FULL || result == SQLITE_NOMEM || cause == ENOSPC || cause == EDQUOT ||
      cause == EFBIG) {
    return absl::ResourceExhaustedError(message);
  }
  if (result == SQLITE_BUSY) return absl::FailedPreconditionError(message);
  // Our statements are fixed, so a plain error means that the tables are not as we made them.
  if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR ||
      result == SQLITE_CONSTRAINT || cause == ENOENT) {
    return absl::DataLossError(message);
  }
  return absl::UnavailableError(message);
}

absl::Status Database::Run(std::string_view sql, std::initializer_list<Value> parameters) {
  return Query(sql, parameters, [](Row) { return absl::OkStatus(); });
}

absl::Status Database::Query(std::string_view sql, std::initializer_list<Value> parameters,
                             absl::FunctionRef<absl::Status(Row)> each) {
  sqlite3_stmt* statement = statements_[sql].get();
  if (statement == nullptr) {
    TR_RETURN_IF_ERROR(StatusOf(sqlite3_prepare_v2(
        connection_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr)));
    statements_[sql].reset(statement);
  }
  const absl::Cleanup reset = [statement] {
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
  };
  int index = 0;
  for (const Value& value : parameters)
    TR_RETURN_IF_ERROR(StatusOf(Bind(statement, ++index, value)));
  int result = SQLITE_OK;
  while ((result = sqlite3_step(statement)) == SQLITE_ROW) TR_RETURN_IF_ERROR(each({statement}));
  return StatusOf(result);
}

absl::Status Database::RunScript(const std::string& sql) {
  return StatusOf(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

absl::Status Database::Transact(absl::FunctionRef<absl::Status()> work) {
  TR_RETURN_IF_ERROR(Run("BEGIN IMMEDIATE"));
  // Some errors end the transaction by themselves.
  const absl::Cleanup roll_back = [this] {
    if (sqlite3_get_autocommit(connection_.get()) == 0) Run("ROLLBACK").IgnoreError();
  };
  TR_RETURN_IF_ERROR(work());
  const int result = sqlite3_exec(connection_.get(), "COMMIT", nullptr, nullptr, nullptr);
  absl::Status status = StatusOf(result);
  // A failed write leaves the log without its commit record.
  const bool unwritten =
      result == SQLITE_FULL || sqlite3_extended_errcode(connection_.get()) == SQLITE_IOERR_WRITE;
  return status.ok() || unwritten ? status : absl::UnknownError(status.message());
}

}  // namespace tensorreduce::accumulators
