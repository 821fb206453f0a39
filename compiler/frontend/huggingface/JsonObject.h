#pragma once

#include "compiler/models/families/Settings.h"

#include <nlohmann/json_fwd.hpp>

namespace hlx::huggingface {

/// Typed access to an object of a JSON file.
class JsonObject final : public transformer::Settings {
public:
  static Result<JsonObject> read(const std::string &path);
  /// `path` names the object in messages.
  static JsonObject of(nlohmann::json root, const std::string &path);

  Status status() const override;
  void refuse(std::string_view key, const std::string &cause) const override;

  std::vector<std::string> keys() const;
  bool has(std::string_view key) const override;
  bool isNull(std::string_view key) const override;

  std::optional<JsonObject> object(std::string_view key) const;
  std::unique_ptr<Settings> section(std::string_view key) const override;
  std::optional<std::string> text(std::string_view key) const override;
  std::optional<bool> flag(std::string_view key) const override;
  std::optional<double> real(std::string_view key, double low, double high) const override;
  std::optional<int64_t> integer(std::string_view key, int64_t low, int64_t high) const override;
  std::vector<std::string> texts(std::string_view key) const override;
  std::vector<double> reals(std::string_view key, double low, double high) const override;
  std::vector<int64_t> integers(std::string_view key, int64_t low, int64_t high) const override;

  const nlohmann::json &contents() const;

private:
  struct State;
  std::shared_ptr<const State> state;
};

} // namespace hlx::huggingface
