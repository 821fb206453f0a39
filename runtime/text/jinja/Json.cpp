// Reads JSON into values.
#include "runtime/support/Text.h"
#include "runtime/text/jinja/Template.h"

#include <nlohmann/json.hpp>

namespace hlx::jinja {
namespace {

constexpr size_t kMaxJsonNesting = 100;

class ValueBuilder final : public nlohmann::json_sax<nlohmann::json> {
public:
  Status failure;
  /// The items of each open array, or the keys and values of each open object in turn. The first level is the result.
  std::vector<Items> levels = std::vector<Items>(1);

  bool null() override { return add(nullptr); }
  bool boolean(bool flag) override { return add(flag); }
  bool number_integer(int64_t number) override { return add(number); }
  bool number_unsigned(uint64_t number) override {
    return number <= INT64_MAX ? add(static_cast<int64_t>(number)) : add(static_cast<double>(number));
  }
  bool number_float(double number, const std::string &) override { return add(number); }
  bool string(std::string &text) override { return add(text); }
  bool key(std::string &name) override { return add(name); }
  bool binary(binary_t &) override { return false; }
  bool start_array(size_t) override { return open(); }
  bool start_object(size_t) override { return open(); }
  bool end_array() override { return add(close()); }

  bool end_object() override {
    Items parts = close();
    Entries entries;
    entries.reserve(parts.size() / 2);
    keys.clear();
    for (size_t i = 0; i < parts.size(); i += 2)
      keys.push_back(entries.emplace_back(std::move(parts[i]), std::move(parts[i + 1])).first.view());
    std::ranges::sort(keys);
    if (auto twice = std::ranges::adjacent_find(keys); twice != keys.end())
      return refuse("the key ", inQuotes(*twice), " appears twice");
    return add(std::move(entries));
  }

  bool parse_error(size_t position, const std::string &, const nlohmann::json::exception &error) override {
    // "... column 5: syntax error while parsing value - invalid literal; last read: '...'"
    std::string_view cause = error.what();
    if (size_t dash = cause.find(" - "); dash != cause.npos)
      cause.remove_prefix(dash + 3);
    return refuse("not valid JSON at byte ", position, ": ", printable(cause.substr(0, cause.find("; last read"))));
  }

private:
  template <typename... Parts>
  bool refuse(const Parts &...parts) {
    failure = Status::error(parts...);
    return false;
  }
  bool add(Value value) {
    levels.back().push_back(std::move(value));
    return true;
  }
  bool open() {
    levels.emplace_back().reserve(4);
    return levels.size() <= kMaxJsonNesting + 1 || refuse("the JSON nests more than ", kMaxJsonNesting, " levels deep");
  }
  Items close() {
    Items parts = std::move(levels.back());
    levels.pop_back();
    return parts;
  }

  std::vector<std::string_view> keys;
};

} // namespace

Result<Value> parseJson(std::string_view json) {
  ValueBuilder builder;
  if (!nlohmann::json::sax_parse(json, &builder))
    return builder.failure;
  return std::move(builder.levels[0][0]);
}

} // namespace hlx::jinja
