#include "compiler/frontend/onnx/TorchRecords.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace hlx::importer {
namespace {

using llvm::StringRef;

/// The items of a Python tuple, whose opening bracket is gone.
std::vector<std::string> splitTuple(StringRef text) {
  std::vector<std::string> items(1);
  int depth = 0;
  for (char letter : text) {
    depth += int(letter == '(' || letter == '[') - int(letter == ')' || letter == ']');
    if (depth < 0)
      break;
    if (letter == ',' && depth == 0)
      items.emplace_back();
    else if (letter != ' ')
      items.back() += letter;
  }
  return items;
}

/// An input that the nodes of one call take from outside.
struct Slot {
  Node *node;
  size_t input;
  /// The call or the stored tensor that gives the value, as calls name it.
  StringRef source;
  bool isStored;

  const std::string &value() const { return node->inputs[input]; }
  std::string &argument() const { return node->torchInputs[input]; }
};

/// Pairs the tensors of one call with its slots: by name where the names agree, and else in order.
class CallMatcher {
public:
  CallMatcher(const TorchCall &call, std::vector<Slot> slots) : call(call), slots(std::move(slots)) {
    // Numbers become literals, which are no slots.
    for (StringRef tensor : call.tensors)
      if (!tensor.starts_with("scalar_tensor"))
        arguments.push_back(tensor);
    // These take first what they add last.
    if (!arguments.empty() && call.isOneOf({"addmm", "addmv", "baddbmm"}))
      std::ranges::rotate(arguments, arguments.begin() + 1);
    if (call.isOneOf({"rsub"}))
      std::ranges::reverse(this->slots);
  }

  void run(const std::map<std::string, StoredTensor> &stored) {
    for (auto [slot, argument] : llvm::zip(slots, arguments))
      if (slot.source == argument)
        assign(slot, argument);
    for (const Slot &slot : slots)
      if (auto found = llvm::find(arguments, slot.source); isOpen(slot) && found != arguments.end())
        assign(slot, *found);
    pairInOrder([](const Slot &slot) { return slot.isStored; },
                [&](StringRef argument) { return stored.contains(argument.str()); });
    pairInOrder([](const Slot &) { return true; }, [](StringRef) { return true; });
    assignRepeats();
  }

private:
  static bool isOpen(const Slot &slot) { return slot.argument().empty(); }

  static void assign(const Slot &slot, StringRef &argument) { slot.argument() = std::exchange(argument, {}).str(); }

  void pairInOrder(llvm::function_ref<bool(const Slot &)> takesSlot, llvm::function_ref<bool(StringRef)> takesName) {
    auto openSlots = llvm::make_filter_range(slots, [&](const Slot &slot) { return isOpen(slot) && takesSlot(slot); });
    std::vector<Slot> open(openSlots.begin(), openSlots.end());
    std::vector<StringRef *> left;
    for (StringRef &argument : arguments)
      if (!argument.empty() && takesName(argument))
        left.push_back(&argument);
    if (open.size() == left.size())
      for (auto [slot, argument] : llvm::zip(open, left))
        assign(slot, *argument);
  }

  /// Whether a second use of a tensor is a number that the exporter merged with it, as in `gain + 1` for a gain of one.
  bool isOneNodeWithNumber() const {
    auto isNumber = [](StringRef argument) {
      double value = 0;
      return argument.starts_with("%scalar_tensor") || llvm::to_float(argument, value);
    };
    return slots.front().node == slots.back().node && llvm::any_of(call.arguments, isNumber);
  }

  /// A call may read an argument several times.
  void assignRepeats() {
    std::erase(arguments, StringRef());
    std::vector<Slot> unnamed;
    for (const Slot &slot : slots) {
      if (isOpen(slot) && llvm::is_contained(call.tensors, slot.source) && !(slot.isStored && isOneNodeWithNumber()))
        slot.argument() = slot.source.str();
      else if (isOpen(slot))
        unnamed.push_back(slot);
    }
    bool isOneValue = llvm::all_of(unnamed, [&](const Slot &slot) { return slot.value() == unnamed[0].value(); });
    for (const Slot &slot : unnamed) {
      if (arguments.size() == 1 && isOneValue)
        slot.argument() = arguments[0].str();
      else if (arguments.empty() && slot.isStored)
        slot.argument() = kLiteralArgument;
    }
  }

  const TorchCall &call;
  std::vector<Slot> slots;
  /// Those that have found their slot are empty.
  std::vector<StringRef> arguments;
};

/// For each initializer, the stored tensor that it is or was computed from. That of a literal is empty.
llvm::StringMap<StringRef> sourcesOfInitializers(const OnnxModel &model) {
  llvm::StringMap<StringRef> placeholders, sources;
  for (const auto &[placeholder, tensor] : model.storedTensors)
    placeholders[tensor.name] = placeholder;
  for (const Initializer &initializer : model.graph.initializers) {
    StringRef &source = sources[initializer.name] = placeholders.lookup(initializer.name);
    for (StringRef piece : llvm::split(initializer.foldedFrom, '\''))
      source = source.empty() ? placeholders.lookup(piece) : source;
  }
  return sources;
}

} // namespace

bool TorchCall::isOneOf(std::initializer_list<std::string_view> functions) const {
  return llvm::any_of(functions, [&](StringRef function) {
    StringRef rest = target;
    return rest.consume_front(function) && (rest.empty() || rest.starts_with("."));
  });
}

TorchCall parseTorchCall(std::string_view text) {
  auto [head, rest] = StringRef(text).split("call_function[target=");
  auto [target, arguments] = rest.split("](args = (");
  if (!head.consume_front("%") || arguments.empty())
    return {};
  target.consume_front("torch.ops.aten.");
  TorchCall call{head.split(' ').first.str(), target.str(), splitTuple(arguments), {}};
  for (StringRef piece : llvm::drop_begin(llvm::split(arguments, '%')))
    call.tensors.push_back(piece.take_while([](char letter) { return llvm::isAlnum(letter) || letter == '_'; }).str());
  return call;
}

std::map<std::string, StoredTensor> parseSignature(std::string_view text) {
  std::map<std::string, StoredTensor> tensors;
  for (StringRef line : llvm::split(text, '\n')) {
    auto [head, rest] = line.split("target='");
    if (!rest.empty() && !head.contains("MUTATION"))
      tensors[head.split(':').first.trim().str()] = {rest.split('\'').first.str(), head.contains("PARAMETER")};
  }
  return tensors;
}

void matchTorchInputs(OnnxModel &model) {
  llvm::StringMap<StringRef> initializers = sourcesOfInitializers(model), producers;
  llvm::MapVector<StringRef, std::vector<Slot>> calls;
  for (Node &node : model.graph.nodes) {
    node.torchInputs.resize(node.inputs.size());
    for (auto [index, input] : llvm::enumerate(node.inputs)) {
      bool isStored = initializers.contains(input);
      StringRef source = isStored ? initializers[input] : producers.try_emplace(input, input).first->second;
      if (!node.torch.name.empty() && !source.empty() && source != node.torch.name)
        calls[node.torch.name].push_back({&node, index, source, isStored});
    }
    for (const std::string &output : node.outputs)
      producers[output] =
          node.op == "Constant" ? StringRef() : StringRef(node.torch.name.empty() ? output : node.torch.name);
  }
  for (auto &[name, slots] : calls)
    CallMatcher(slots.front().node->torch, slots).run(model.storedTensors);
}

void restoreTrainingMode(Graph &graph) {
  constexpr size_t kTrainingArgument = 5, kMomentumArgument = 6;
  for (Node &node : graph.nodes) {
    const std::vector<std::string> &arguments = node.torch.arguments;
    double momentum = 0;
    if (node.op == "BatchNormalization" && node.torch.target.find("batch_norm") != std::string::npos &&
        arguments.size() > kMomentumArgument && arguments[kTrainingArgument] == "True" &&
        llvm::to_float(arguments[kMomentumArgument], momentum)) {
      node.attributes["training_mode"] = int64_t(1);
      // ONNX's momentum is the old value's share, and PyTorch's the new one's.
      node.attributes["momentum"] = 1 - momentum;
    }
  }
}

bool isDetachName(std::string_view name) { return StringRef(name).rtrim("_0123456789") == "detach"; }

} // namespace hlx::importer
