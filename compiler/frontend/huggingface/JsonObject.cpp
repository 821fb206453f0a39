#include "compiler/frontend/huggingface/JsonObject.h"

#include "compiler/frontend/common/JsonFile.h"
#include "runtime/support/Text.h"

#include <span>

namespace hlx::huggingface {
namespace {

using nlohmann::json;

struct File {
  std::string path;
  json root;
  Status problem;
};

} // namespace

struct JsonObject::State {
  std::shared_ptr<File> file;
  const json *object;
  std::string prefix;

  const json *find(std::string_view key) const {
    auto found = object->find(key);
    return found == object->end() || found->is_null() ? nullptr : &*found;
  }

  void refuse(std::string_view key, const std::string &cause) const {
    if (file->problem.ok())
      file->problem = Status::error(file->path, ": `", prefix, printable(key), "` ", cause);
  }

  bool expect(std::string_view key, const json &value, bool holds, const std::string &expectation) const {
    if (!holds)
      refuse(key, joined("must be ", expectation, ", got ", printable(value.dump().substr(0, 60))));
    return holds;
  }

  std::optional<double> number(std::string_view key, const json &value, double low, double high, bool isWhole) const {
    double number = value.is_number() ? value.get<double>() : NAN;
    bool fits = number >= low && number <= high && (!isWhole || number == std::floor(number));
    std::string range = formatted(" between %.10g and %.10g", low, high);
    return expect(key, value, fits, (isWhole ? "a whole number" : "a number") + range) ? std::optional(number)
                                                                                       : std::nullopt;
  }

  std::span<const json> items(std::string_view key) const {
    const json *value = find(key);
    if (value && value->is_array())
      return value->get_ref<const json::array_t &>();
    return {value, value ? 1U : 0U};
  }
};

Result<JsonObject> JsonObject::read(const std::string &path) {
  HLX_ASSIGN(json root, readJsonObject(path));
  return of(std::move(root), path);
}

JsonObject JsonObject::of(json root, const std::string &path) {
  auto file = std::make_shared<File>(File{path, std::move(root)});
  JsonObject result;
  result.state = std::make_shared<State>(State{file, &file->root});
  return result;
}

Status JsonObject::status() const { return state->file->problem; }

void JsonObject::refuse(std::string_view key, const std::string &cause) const { state->refuse(key, cause); }

std::vector<std::string> JsonObject::keys() const {
  std::vector<std::string> names;
  for (const auto &item : state->object->items())
    names.push_back(item.key());
  return names;
}

bool JsonObject::has(std::string_view key) const { return state->find(key) != nullptr; }

bool JsonObject::isNull(std::string_view key) const { return state->object->contains(key) && !has(key); }

std::optional<JsonObject> JsonObject::object(std::string_view key) const {
  const json *value = state->find(key);
  if (!value || !state->expect(key, *value, value->is_object(), "an object"))
    return std::nullopt;
  JsonObject child;
  child.state = std::make_shared<State>(State{state->file, value, joined(state->prefix, key, '.')});
  return child;
}

std::unique_ptr<transformer::Settings> JsonObject::section(std::string_view key) const {
  std::optional<JsonObject> child = object(key);
  return child && !child->keys().empty() ? std::make_unique<JsonObject>(*child) : nullptr;
}

std::optional<std::string> JsonObject::text(std::string_view key) const {
  const json *value = state->find(key);
  if (!value || !state->expect(key, *value, value->is_string(), "a string"))
    return std::nullopt;
  return value->get<std::string>();
}

std::optional<bool> JsonObject::flag(std::string_view key) const {
  const json *value = state->find(key);
  if (!value || !state->expect(key, *value, value->is_boolean(), "true or false"))
    return std::nullopt;
  return value->get<bool>();
}

std::optional<double> JsonObject::real(std::string_view key, double low, double high) const {
  const json *value = state->find(key);
  return value ? state->number(key, *value, low, high, false) : std::nullopt;
}

std::optional<int64_t> JsonObject::integer(std::string_view key, int64_t low, int64_t high) const {
  const json *value = state->find(key);
  std::optional<double> number = value ? state->number(key, *value, double(low), double(high), true) : std::nullopt;
  return number ? std::optional(int64_t(*number)) : std::nullopt;
}

std::vector<std::string> JsonObject::texts(std::string_view key) const {
  std::vector<std::string> values;
  for (const json &item : state->items(key))
    if (state->expect(key, item, item.is_string(), "strings"))
      values.push_back(item.get<std::string>());
  return values;
}

std::vector<double> JsonObject::reals(std::string_view key, double low, double high) const {
  std::vector<double> values;
  for (const json &item : state->items(key))
    if (std::optional<double> number = state->number(key, item, low, high, false))
      values.push_back(*number);
  return values;
}

std::vector<int64_t> JsonObject::integers(std::string_view key, int64_t low, int64_t high) const {
  std::vector<int64_t> values;
  for (const json &item : state->items(key))
    if (std::optional<double> number = state->number(key, item, double(low), double(high), true))
      values.push_back(int64_t(*number));
  return values;
}

const json &JsonObject::contents() const { return *state->object; }

} // namespace hlx::huggingface
