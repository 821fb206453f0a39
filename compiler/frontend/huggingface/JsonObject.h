#pragma once

#include "runtime/support/Status.h"

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace hlx::huggingface {

/// Typed access to an object of a JSON file. `null` reads as absent. A bad value does too, and is recorded for
/// status(), so a reader needs no check after each key.
class JsonObject {
public:
  static Result<JsonObject> read(const std::string &path);

  /// The first problem found through this object or any other of its file.
  Status status() const;
  /// Records "`key` cause".
  void refuse(std::string_view key, const std::string &cause) const;

  std::vector<std::string> keys() const;
  bool has(std::string_view key) const;
  /// Whether the key is there with `null`, which for some keys means other than their default.
  bool isNull(std::string_view key) const;

  std::optional<JsonObject> object(std::string_view key) const;
  std::optional<std::string> text(std::string_view key) const;
  std::optional<bool> flag(std::string_view key) const;
  std::optional<double> real(std::string_view key, double low, double high) const;
  std::optional<int64_t> integer(std::string_view key, int64_t low, int64_t high) const;
  /// One value or a list of them.
  std::vector<std::string> texts(std::string_view key) const;
  std::vector<int64_t> integers(std::string_view key, int64_t low, int64_t high) const;

  /// The object as JSON, with `value` for those of the keys that it has.
  std::string printWith(std::initializer_list<const char *> replacedKeys, const std::string &value) const;

private:
  struct State;
  std::shared_ptr<const State> state;
};

} // namespace hlx::huggingface
