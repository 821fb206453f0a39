#pragma once

#include "compiler/models/Config.h"

#include <memory>
#include <string_view>

namespace hlx::transformer {

/// The range of a setting that need only be positive.
inline constexpr double kTiny = 1e-30, kHuge = 1e30;

/// A model's configuration, under the keys of Hugging Face's config.json. A front end for another file format answers
/// those keys from its own. `null` reads as absent. So does a bad value, which is recorded for status(), so a reader
/// needs no check after each key.
class Settings {
public:
  virtual ~Settings() = default;

  /// The first problem found through this object or any other of its file.
  virtual Status status() const = 0;
  /// Records "`key` cause".
  virtual void refuse(std::string_view key, const std::string &cause) const = 0;

  virtual bool has(std::string_view key) const = 0;
  /// Whether the key is there with `null`, which for some keys means other than their default.
  virtual bool isNull(std::string_view key) const = 0;

  /// Null if the section is absent or empty.
  virtual std::unique_ptr<Settings> section(std::string_view key) const = 0;
  virtual std::optional<std::string> text(std::string_view key) const = 0;
  virtual std::optional<bool> flag(std::string_view key) const = 0;
  virtual std::optional<double> real(std::string_view key, double low, double high) const = 0;
  virtual std::optional<int64_t> integer(std::string_view key, int64_t low, int64_t high) const = 0;
  /// One value or a list of them.
  virtual std::vector<std::string> texts(std::string_view key) const = 0;
  virtual std::vector<double> reals(std::string_view key, double low, double high) const = 0;
  virtual std::vector<int64_t> integers(std::string_view key, int64_t low, int64_t high) const = 0;

  int64_t count(std::string_view key, int64_t fallback, int64_t high = kMaxExtent) const {
    return integer(key, 1, high).value_or(fallback);
  }
  double positive(std::string_view key, double fallback) const { return real(key, kTiny, kHuge).value_or(fallback); }
  bool isOn(std::string_view key) const { return flag(key).value_or(false); }
};

} // namespace hlx::transformer
