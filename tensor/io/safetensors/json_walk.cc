#include "tensor/io/safetensors/json_walk.h"

#include <limits>
#include <utility>
#include <vector>

#include "nlohmann/json.hpp"
#include "tensor/io/errors.h"
#include "tensor/io/json.h"

namespace tensorreduce {
namespace {

using Json = nlohmann::json;

class Walker final : public Json::json_sax_t {
 public:
  explicit Walker(absl::FunctionRef<absl::Status(const JsonValue&)> visit) : visit_(visit) {}

  const absl::Status& status() const { return status_; }

  bool null() override { return Visit({JsonValue::kOther}); }
  bool boolean(bool) override { return null(); }
  bool number_integer(int64_t) override { return null(); }
  bool number_float(double, const std::string&) override { return null(); }
  bool binary(Json::binary_t&) override { return null(); }
  bool number_unsigned(uint64_t number) override {
    if (number > uint64_t{std::numeric_limits<int64_t>::max()}) return null();
    return Visit({.kind = JsonValue::kSize, .size = static_cast<int64_t>(number)});
  }
  bool string(std::string& text) override {
    return Visit({.kind = JsonValue::kString, .string = text});
  }
  bool key(std::string& text) override {
    path_.back() = std::move(text);
    return true;
  }
  bool start_object(size_t) override { return Enter(JsonValue::kObject); }
  bool start_array(size_t) override { return Enter(JsonValue::kArray); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    path_.pop_back();
    return true;
  }
  bool parse_error(size_t position, const std::string&, const Json::exception&) override {
    status_ = Invalid("its JSON is malformed at byte ", position);
    return false;
  }

 private:
  bool Visit(JsonValue value) {
    value.path = path_;
    status_ = visit_(value);
    return status_.ok();
  }

  bool Enter(JsonValue::Kind kind) {
    if (path_.size() == kMaxJsonDepth) {
      status_ = Invalid("its JSON nests more than ", kMaxJsonDepth, " deep");
      return false;
    }
    if (!Visit({kind})) return false;
    path_.emplace_back();
    return true;
  }

  absl::FunctionRef<absl::Status(const JsonValue&)> visit_;
  std::vector<std::string> path_;
  absl::Status status_;
};

}  // namespace

absl::Status WalkJson(std::string_view text,
                      absl::FunctionRef<absl::Status(const JsonValue&)> visit) {
  Walker walker(visit);
  Json::sax_parse(text.begin(), text.end(), &walker);
  return walker.status();
}

std::string JsonString(std::string_view text) {
  return Json(text).dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace tensorreduce
