#include "compiler/frontend/onnx/Dimensions.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

namespace hlx::importer {
namespace {

enum class Meaning { Other, Batch, Sequence, Past, PastAndSequence };

bool isPast(const Port &input) { return StringRef(input.name).starts_with_insensitive("past"); }

std::string nameOf(const Port &input, size_t axis) {
  const std::string &name = (*input.shape)[axis].name;
  return name.empty() || name == "?" ? joined(input.name, ".", axis) : name;
}

Meaning meaningOf(const Port &input, size_t axis, bool modelHasPast) {
  static const llvm::Regex kTellsNothing("^(|\\?|[nb]|bs|s[0-9]+|unk__[0-9]+|.*_dynamic_axes_[0-9]+)$",
                                         llvm::Regex::IgnoreCase);
  StringRef name = (*input.shape)[axis].name;
  bool holdsTokens = input.shape->size() == 2 && !isFloatType(*input.type);
  if (name.contains_insensitive("batch"))
    return Meaning::Batch;
  if (modelHasPast && axis == 1 && input.name == "attention_mask")
    return Meaning::PastAndSequence;
  if (isPast(input) && axis > 0)
    return Meaning::Past;
  if (name.contains_insensitive("seq") || (holdsTokens && axis == 1))
    return Meaning::Sequence;
  return axis == 0 && (holdsTokens || kTellsNothing.match(name)) ? Meaning::Batch : Meaning::Other;
}

class Binder {
public:
  Binder(const std::vector<Port> &inputs, const std::map<std::string, int64_t> &given) : inputs(inputs), given(given) {
    bool hasPast = llvm::any_of(inputs, isPast);
    // An encoder-decoder's mask covers the encoder's tokens, so it has nothing to do with the past.
    bool maskCoversPast = hasPast && llvm::none_of(inputs, [](const Port &input) {
                            return StringRef(input.name).contains("encoder") || input.name == "decoder_input_ids";
                          });
    for (const Port &input : inputs) {
      require(input.type && input.shape, "input ", inQuotes(input.name), " is not a tensor of a known type and rank");
      for (auto [axis, dimension] : llvm::enumerate(*input.shape)) {
        if (dimension.size)
          continue;
        // A dimension that the tokens share with a mask or a past is a sequence.
        Meaning meaning = meaningOf(input, axis, maskCoversPast), &known = meanings[nameOf(input, axis)];
        if (known == Meaning::Other || (meaning == Meaning::Sequence && known != Meaning::Batch))
          known = meaning;
      }
    }
  }

  InputShapes bind(int64_t defaultSequence) {
    checkGivenNames();
    for (const auto &[name, meaning] : meanings)
      if (given.contains(name))
        sizes[name] = {name, given.at(name), false};
    assign(Meaning::Past, 0, true);
    assignCommon(Meaning::Batch, "batch", kDefaultBatch);
    result.usesDefaultSequence = assignCommon(Meaning::Sequence, "sequence", defaultSequence);
    assign(Meaning::PastAndSequence, firstSize(Meaning::Past, 0) + firstSize(Meaning::Sequence, 1), false);

    std::string names, flags;
    for (const auto &[name, meaning] : meanings) {
      if (std::optional<int64_t> size = sizes.contains(name) ? std::nullopt : evaluate(name))
        sizes[name] = {name, *size, false};
      if (sizes.contains(name)) {
        result.dimensions.push_back(sizes[name]);
        continue;
      }
      names += (names.empty() ? "" : ", ") + inQuotes(name);
      flags += " --dim " + (isFormula(name) ? inQuotes(name + "=N") : printable(name) + "=N");
    }
    require(names.empty(), "no size is known for the dimension ", names, "; bind it with", flags);
    for (const Port &input : inputs)
      addShape(input);
    return result;
  }

private:
  static bool isFormula(StringRef name) { return name.find_first_of("+*") != StringRef::npos; }

  void addShape(const Port &input) {
    Shape &shape = result.shapes.emplace_back();
    for (auto [axis, dimension] : llvm::enumerate(*input.shape))
      shape.push_back(dimension.size ? *dimension.size : sizes.at(nameOf(input, axis)).size);
    checkShape(shape, "input " + inQuotes(input.name));
    result.hasEmptyPast |= isPast(input) && elementCount(shape) == 0;
  }

  bool has(Meaning meaning) const { return llvm::is_contained(llvm::make_second_range(meanings), meaning); }

  void checkGivenNames() const {
    for (const auto &[name, size] : given) {
      require(size >= 0 && size < kMaxAxisLength, "--dim ", printable(name), "=", size, " is not between 0 and 2^31");
      if (meanings.contains(name) || (name == "batch" && has(Meaning::Batch)) ||
          (name == "sequence" && has(Meaning::Sequence)) || isFixedAt(name, size))
        continue;
      std::string known = llvm::join(llvm::map_range(llvm::make_first_range(meanings), inQuotes), ", ");
      refuse("--dim ", printable(name), " names no symbolic dimension; ",
             known.empty() ? "the model was exported with fixed shapes" : "the model has " + known);
    }
  }

  /// An exporter may fix a dimension that was meant to be symbolic. Asking for the size that it has does no harm.
  bool isFixedAt(const std::string &name, int64_t size) const {
    size_t axis = name == "sequence";
    return (name == "batch" || name == "sequence") && !inputs.empty() && axis < inputs[0].shape->size() &&
           (*inputs[0].shape)[axis].size == size;
  }

  int64_t firstSize(Meaning wanted, int64_t otherwise) const {
    for (const auto &[name, meaning] : meanings)
      if (meaning == wanted && sizes.contains(name))
        return sizes.at(name).size;
    return otherwise;
  }

  /// Returns whether any dimension took the size.
  bool assign(Meaning wanted, int64_t size, bool isDefault) {
    bool any = false;
    for (const auto &[name, meaning] : meanings)
      if (meaning == wanted && (!isFormula(name) || wanted == Meaning::PastAndSequence))
        any |= sizes.try_emplace(name, BoundDimension{name, size, isDefault}).second;
    return any;
  }

  /// `--dim batch=N` serves every batch dimension, whatever its name. Returns whether the default was used.
  bool assignCommon(Meaning meaning, const std::string &commonName, int64_t defaultSize) {
    int64_t size = given.contains(commonName) ? given.at(commonName) : firstSize(meaning, -1);
    return assign(meaning, size < 0 ? defaultSize : size, size < 0) && size < 0;
  }

  /// The dynamo exporter names a derived dimension by a sum of products, such as `2*s0 + s1`.
  std::optional<int64_t> evaluate(StringRef formula) const {
    double sum = 0;
    for (StringRef term : llvm::split(formula, '+')) {
      double value = 1;
      for (StringRef factor : llvm::split(term, '*')) {
        int64_t number = 0;
        if (auto found = sizes.find(factor.trim().str()); found != sizes.end())
          number = found->second.size;
        else if (factor.trim().getAsInteger(10, number))
          return std::nullopt;
        value *= double(number);
      }
      sum += value;
    }
    return sum >= 0 && sum < double(kMaxAxisLength) ? std::optional(int64_t(sum)) : std::nullopt;
  }

  const std::vector<Port> &inputs;
  const std::map<std::string, int64_t> &given;
  llvm::MapVector<std::string, Meaning, std::map<std::string, unsigned>> meanings;
  std::map<std::string, BoundDimension> sizes;
  InputShapes result;
};

} // namespace

InputShapes bindDimensions(const std::vector<Port> &inputs, const std::map<std::string, int64_t> &given,
                           int64_t defaultSequence) {
  return Binder(inputs, given).bind(defaultSequence);
}

} // namespace hlx::importer
