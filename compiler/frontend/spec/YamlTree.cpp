#include "compiler/frontend/spec/YamlTree.h"

#include "runtime/support/Text.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>

namespace hlx::spec {
namespace {

constexpr size_t kMaxBytes = 1 << 20, kMaxNesting = 16, kMaxAliases = 1024;

/// Refuses by throwing, which is the only way to stop yaml-cpp's parser.
class TreeBuilder : public YAML::EventHandler {
public:
  std::shared_ptr<const YamlNode> root = std::make_shared<YamlNode>();

  void OnDocumentStart(const YAML::Mark &mark) override {
    // A closing `---` is harmless. The parser makes no progress on some stray characters, and reports empty documents.
    if (++documents > 2)
      throw YAML::ParserException(mark, "expected one YAML document, but more follows");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark &mark, YAML::anchor_t anchor) override {
    if (documents == 1)
      finish(start(YamlNode::Kind::Null, mark), anchor);
  }
  void OnScalar(const YAML::Mark &mark, const std::string &, YAML::anchor_t anchor, const std::string &text) override {
    std::shared_ptr<YamlNode> node = start(YamlNode::Kind::Scalar, mark);
    node->text = text;
    finish(node, anchor);
  }
  void OnAlias(const YAML::Mark &mark, YAML::anchor_t anchor) override {
    if (++aliases > kMaxAliases)
      throw YAML::ParserException(mark, joined("more than ", kMaxAliases, " aliases"));
    if (!anchors.contains(anchor))
      throw YAML::ParserException(mark, "an alias stands inside the node that it names");
    finish(anchors[anchor], YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark &mark, const std::string &, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open.emplace_back(start(YamlNode::Kind::List, mark), anchor);
  }
  void OnMapStart(const YAML::Mark &mark, const std::string &, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open.emplace_back(start(YamlNode::Kind::Map, mark), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

private:
  std::shared_ptr<YamlNode> start(YamlNode::Kind kind, const YAML::Mark &mark) const {
    if (documents > 1)
      throw YAML::ParserException(mark, "expected one YAML document, but more follows");
    if (open.size() > kMaxNesting)
      throw YAML::ParserException(mark, joined("nested more than ", kMaxNesting, " levels deep"));
    return std::make_shared<YamlNode>(YamlNode{.kind = kind, .line = mark.line + 1});
  }

  void close() {
    auto [node, anchor] = open.back();
    open.pop_back();
    finish(node, anchor);
  }

  void finish(const std::shared_ptr<const YamlNode> &node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor)
      anchors[anchor] = node;
    if (open.empty())
      root = node;
    else
      open.back().first->children.push_back(node);
  }

  std::vector<std::pair<std::shared_ptr<YamlNode>, YAML::anchor_t>> open;
  std::map<YAML::anchor_t, std::shared_ptr<const YamlNode>> anchors;
  size_t documents = 0, aliases = 0;
};

/// yaml-cpp decodes wide text and takes CRLF, but not a lone CR.
std::string withPlainLineEnds(std::string_view text) {
  std::string result(text);
  bool isWide = text.find('\0') != std::string_view::npos;
  if (!isWide && text.find('\n') == std::string_view::npos)
    std::ranges::replace(result, '\r', '\n');
  return result;
}

/// Names the causes of a syntax error that an editor does not show.
const char *hintFor(std::string_view text) {
  if (text.find("\n\t") != std::string_view::npos)
    return "; indent with spaces, not tabs";
  if (text.find("\u00A0") != std::string_view::npos)
    return "; the file has a no-break space, which YAML does not take for a space";
  return text.find("```") != std::string_view::npos ? "; remove the Markdown fences" : "";
}

} // namespace

Result<std::shared_ptr<const YamlNode>> parseYaml(std::string_view text, const std::string &path) {
  if (text.size() > kMaxBytes)
    return Status::error(path, ": has ", text.size(), " bytes, and a spec may have at most ", kMaxBytes);
  std::istringstream stream(withPlainLineEnds(text));
  TreeBuilder builder;
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception &error) {
    return Status::error(path, ':', std::max(error.mark.line + 1, 1), ": ", printable(error.msg), hintFor(text));
  }
  return builder.root;
}

} // namespace hlx::spec
