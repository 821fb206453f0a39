#pragma once

#include "compiler/models/families/Settings.h"
#include "runtime/tensor/gguf/Metadata.h"

namespace hlx::gguf {

/// Answers config.json's keys from GGUF metadata, and names the file's own keys in refusals. It holds only numbers.
class TranslatedSettings final : public transformer::Settings {
public:
  TranslatedSettings(MetadataReader &keys, std::string_view modelType) : keys(keys), modelType(modelType) {}

  /// `setting` has the value of `key`, if the file has that.
  void link(const std::string &setting, const std::string &key) { links[setting] = key; }
  /// `setting` has a value that was worked out. `origin` is the key or tensor to name in a refusal.
  void set(const std::string &setting, double value, const std::string &origin) {
    link(setting, origin);
    derived[setting] = value;
  }

  Status status() const override { return keys.status(); }
  void refuse(std::string_view setting, const std::string &cause) const override { keys.refuse(keyOf(setting), cause); }
  bool has(std::string_view setting) const override {
    return derived.contains(setting) || (links.contains(setting) && keys.has(keyOf(setting)));
  }
  bool isNull(std::string_view) const override { return false; }

  std::optional<std::string> text(std::string_view setting) const override {
    return setting == "model_type" ? std::optional(modelType) : std::nullopt;
  }
  std::optional<bool> flag(std::string_view setting) const override { return integer(setting, 0, 1); }
  std::optional<double> real(std::string_view setting, double low, double high) const override {
    auto found = derived.find(setting);
    if (found == derived.end())
      return has(setting) ? keys.real(keyOf(setting), low, high) : std::nullopt;
    if (found->second >= low && found->second <= high)
      return found->second;
    refuse(setting, joined("gives a ", setting, " of ", found->second, ", which is not from ", low, " to ", high));
    return std::nullopt;
  }
  std::optional<int64_t> integer(std::string_view setting, int64_t low, int64_t high) const override {
    if (derived.contains(setting))
      return real(setting, double(low), double(high));
    return has(setting) ? keys.integer(keyOf(setting), low, high) : std::nullopt;
  }

  std::unique_ptr<Settings> section(std::string_view) const override { return nullptr; }
  std::vector<std::string> texts(std::string_view) const override { return {}; }
  std::vector<double> reals(std::string_view, double, double) const override { return {}; }
  std::vector<int64_t> integers(std::string_view, int64_t, int64_t) const override { return {}; }

private:
  std::string_view keyOf(std::string_view setting) const {
    auto found = links.find(setting);
    return found == links.end() ? setting : found->second;
  }

  MetadataReader &keys;
  std::string modelType;
  std::map<std::string, std::string, std::less<>> links;
  std::map<std::string, double, std::less<>> derived;
};

} // namespace hlx::gguf
