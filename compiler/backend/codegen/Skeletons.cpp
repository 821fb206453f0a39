#include "compiler/backend/codegen/Skeletons.h"

#include <map>

namespace hlx {

std::string skeletonText(std::string_view name) {
  static const std::map<std::string_view, std::string_view> kFiles = {
#include "compiler/backend/codegen/Skeletons.inc"
  };
  constexpr std::string_view kDirective = "#include \"";
  std::string text(kFiles.at(name));
  for (size_t start = text.find(kDirective); start != std::string::npos; start = text.find(kDirective, start)) {
    size_t nameStart = start + kDirective.size(), nameEnd = text.find('"', nameStart);
    text.replace(start, nameEnd + 1 - start, skeletonText(text.substr(nameStart, nameEnd - nameStart)));
  }
  return text;
}

} // namespace hlx
