#include "compiler/models/families/ClassifierKeys.h"

#include "compiler/models/families/SharedKeys.h"

#include <utility>

namespace hlx::transformer {
namespace {

constexpr int64_t kMaxClasses = 1 << 20;

} // namespace

void replaceHeadByClassifier(const Settings &settings, Architecture &model) {
  Config &config = model.config;
  config.classifier = Classifier{.paddingToken = readPaddingToken(settings, config.vocabulary, config.paddingToken)};
  config.tiedEmbeddings = false;
  for (NamePrefixes &prefixes : model.prefixes)
    model.unusedModules.push_back(std::exchange(prefixes.head, "") + config.names.head);
  config.names.head = "score";
}

void readClasses(const Settings &settings, Architecture &model) {
  std::vector<std::string> &names = model.classNames;
  if (std::unique_ptr<Settings> byIndex = settings.section("id2label")) {
    while (std::optional<std::string> name = byIndex->text(std::to_string(names.size())))
      names.push_back(*name);
    if (names.empty())
      settings.refuse("id2label", "must name the classes from 0 on");
  }
  int64_t count = settings.count("num_labels", names.empty() ? 2 : std::ssize(names), kMaxClasses);
  if (!names.empty() && count != std::ssize(names))
    settings.refuse("num_labels", joined("is ", count, ", but `id2label` names ", names.size(), " classes"));
  while (std::ssize(names) < count)
    names.push_back(joined("LABEL_", names.size()));
  model.config.classifier->classes = count;
  if (settings.text("problem_type") == "multi_label_classification")
    settings.refuse("problem_type", "is multi_label_classification, which is not supported: a text has one class");
}

} // namespace hlx::transformer
