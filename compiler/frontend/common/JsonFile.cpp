#include "compiler/frontend/common/JsonFile.h"

#include "runtime/support/Files.h"
#include "runtime/support/Text.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/ConvertUTF.h"

#include <set>

namespace hlx {
namespace {

using nlohmann::json;

constexpr size_t kMaxBytes = 64 << 20;
constexpr int kMaxNesting = 64;

Result<json> parse(std::string_view bytes) {
  std::string converted;
  if (llvm::ArrayRef<char> raw(bytes.data(), bytes.size()); llvm::hasUTF16ByteOrderMark(raw)) {
    if (!llvm::convertUTF16ToUTF8String(raw, converted))
      return Status::error("is not valid UTF-16");
    bytes = converted;
  }
  std::vector<std::set<std::string>> openObjects;
  auto check = [&](int depth, json::parse_event_t event, json &value) {
    if (depth > kMaxNesting)
      throw std::runtime_error(joined("nested more than ", kMaxNesting, " levels deep"));
    if (event == json::parse_event_t::object_start)
      openObjects.emplace_back();
    else if (event == json::parse_event_t::object_end)
      openObjects.pop_back();
    else if (event == json::parse_event_t::key && !openObjects.back().insert(value.get<std::string>()).second)
      throw std::runtime_error("duplicate key " + inQuotes(value.get<std::string>()));
    return true;
  };
  try {
    return json::parse(bytes, check);
  } catch (const json::exception &error) {
    std::string_view message = error.what();
    return Status::error(printable(message.substr(message.find(' ') + 1, 200)));
  } catch (const std::runtime_error &error) {
    return Status::error(error.what());
  }
}

} // namespace

Result<json> readJsonObject(const std::string &path) {
  HLX_ASSIGN(SharedBytes bytes, mapFile(path));
  if (bytes.bytes.size() > kMaxBytes)
    return Status::error(path, ": is larger than ", describeBytes(kMaxBytes));
  Result<json> root = parse(bytes.text());
  if (!root.ok())
    return Status::error(path, ": ", root.status().message());
  if (!root->is_object())
    return Status::error(path, ": must hold a JSON object");
  return root;
}

} // namespace hlx
