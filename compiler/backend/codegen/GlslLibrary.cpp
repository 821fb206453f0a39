#include "compiler/backend/codegen/GlslLibrary.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <vector>

namespace hlx {
namespace {

using llvm::StringRef;

/// A line at the margin, with the comments above it and the indented lines and closing brace below it.
struct Part {
  StringRef text;
  /// Empty for what is always kept, such as a directive.
  StringRef name;
};

bool isInName(char character) { return llvm::isAlnum(character) || character == '_'; }

/// `name` in `type name(` and in `MACRO(name,`.
StringRef nameDefinedBy(StringRef line) {
  StringRef first = line.take_while(isInName), rest = line.drop_front(first.size());
  StringRef second = rest.substr(1).take_while(isInName), after = rest.substr(1 + second.size());
  bool isFunction = rest.starts_with(" ") && after.starts_with("(");
  bool isMacroCall = rest.starts_with("(") && after.starts_with(",");
  return !first.empty() && (isFunction || isMacroCall) ? second : StringRef();
}

std::vector<Part> splitIntoParts(StringRef library) {
  std::vector<Part> parts;
  bool isAfterComment = false;
  while (!library.empty()) {
    StringRef line = library.take_front(library.split('\n').first.size() + 1);
    library = library.drop_front(line.size());
    bool continues = llvm::is_contained({' ', '}', '\n'}, line.front());
    if (parts.empty() || (!continues && !isAfterComment))
      parts.push_back({line.take_front(0), ""});
    Part &part = parts.back();
    part.text = StringRef(part.text.data(), part.text.size() + line.size());
    part.name = continues ? part.name : nameDefinedBy(line);
    isAfterComment = line.starts_with("//");
  }
  return parts;
}

std::string findUsedPart(std::string_view library, std::string_view user) {
  std::vector<Part> parts = splitIntoParts(library);
  std::string used(user);
  for (const Part &part : parts)
    used += part.name.empty() ? part.text : "";
  // A function is defined before its callers, so one walk backwards finds all that are reached.
  for (Part &part : llvm::reverse(parts)) {
    if (part.name.empty())
      continue;
    if (used.find(part.name) == std::string::npos)
      part.text = "";
    used += part.text;
  }
  return llvm::join(llvm::map_range(parts, [](const Part &part) { return part.text; }), "");
}

} // namespace

std::string usedPartOf(std::string_view library, std::string_view user) {
  // Every layer of a model asks the same, and the search is most of the work of generating a shader.
  thread_local llvm::StringMap<std::string> answers;
  auto [answer, isNew] = answers.try_emplace(std::string(library).append(user));
  if (isNew)
    answer->second = findUsedPart(library, user);
  return answer->second;
}

} // namespace hlx
