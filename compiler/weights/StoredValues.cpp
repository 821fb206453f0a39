#include "compiler/weights/StoredValues.h"

#include "compiler/ir/Stacks.h"
#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

std::string scalesName(const std::string &weightName) { return joined(weightName, kScaleSuffix); }

/// The names under which `weights` has a buffer's values: those of all its slices, or its own, or none.
std::vector<std::string> namesOfValues(const NamedTensors &weights, BufferOp buffer) {
  std::vector<std::string> slices = storedNames(buffer), whole{buffer.getUserName().str()};
  auto hasAll = [&](const std::vector<std::string> &names) {
    return llvm::all_of(names, [&](const std::string &name) { return weights.contains(name); });
  };
  return hasAll(slices) ? slices : hasAll(whole) ? whole : std::vector<std::string>();
}

/// Scales that outlived their FP8 values, which a checkpoint replaced, do not count.
const HostTensor *findScales(const NamedTensors &weights, const std::string &name) {
  auto scales = weights.find(scalesName(name));
  return scales != weights.end() && weights.at(name).type == ElementType::F8_E4M3 ? &scales->second : nullptr;
}

/// A buffer's values from its parts, each as `valuesOf` gives it.
Result<HostTensor> assemble(ArrayRef<std::string> names, const Shape &shape,
                            llvm::function_ref<Result<HostTensor>(const std::string &)> valuesOf) {
  if (names.size() == 1) {
    HLX_ASSIGN(HostTensor whole, valuesOf(names.front()));
    return HostTensor{whole.type, shape, whole.data};
  }
  std::vector<std::byte> bytes;
  ElementType type = {};
  for (const std::string &name : names) {
    HLX_ASSIGN(HostTensor part, valuesOf(name));
    type = part.type;
    bytes.reserve(names.size() * part.data.bytes.size());
    llvm::append_range(bytes, part.data.bytes);
  }
  return HostTensor{type, shape, SharedBytes::adopt(std::move(bytes))};
}

Result<EncodedWeight> encode(const NamedTensors &weights, BufferOp weight) {
  const WeightEncoding &encoding = *findEncoding(*weight.getEncoding());
  std::vector<std::string> names = namesOfValues(weights, weight);
  Shape shape = decodedShape(weight);
  if (!encoding.hasChannelScales) {
    HLX_ASSIGN(HostTensor stored, assemble(names, shape, [&](const std::string &name) -> Result<HostTensor> {
                 HLX_ASSIGN(EncodedWeight part, encoding.encode(decodedWeight(weights, name)));
                 return part.stored;
               }));
    return EncodedWeight{stored};
  }

  Shape scaleShape =
      mlir::SymbolTable::lookupNearestSymbolFrom<BufferOp>(weight, weight.getScalesAttr()).getTensorType().getShape();
  if (weight.getSourceScales()) {
    HLX_ASSIGN(HostTensor stored, assemble(names, shape, [&](const std::string &name) { return weights.at(name); }));
    HLX_ASSIGN(HostTensor scales, assemble(names, scaleShape, [&](const std::string &name) {
                 return findScales(weights, name)->convertedTo(ElementType::F32);
               }));
    return EncodedWeight{stored, scales};
  }
  HLX_ASSIGN(HostTensor values, assemble(names, shape, [&](const std::string &name) {
               HostTensor part = decodedWeight(weights, name);
               return names.size() == 1 ? Result(part) : part.convertedTo(ElementType::F32);
             }));
  return encoding.encode(values, scaleShape);
}

} // namespace

void markSources(Model &model) {
  for (BufferOp buffer : model.module->getOps<BufferOp>()) {
    std::vector<std::string> names = namesOfValues(model.weights, buffer);
    if (!buffer.isWeight() || names.empty())
      continue;
    const HostTensor &first = model.weights.at(names.front());
    const HostTensor *scales = findScales(model.weights, names.front());
    const WeightEncoding *source = scales ? findEncoding("fp8") : plainEncoding(first.type);
    bool isUniform = llvm::all_of(names, [&](const std::string &name) {
      const HostTensor *own = findScales(model.weights, name);
      return model.weights.at(name).type == first.type && (scales ? own && own->shape == scales->shape : !own);
    });
    if (!source || !isUniform || first.type == ElementType::F32)
      continue;
    buffer.setSource(StringRef(source->name));
    if (scales) {
      Dims shape(ArrayRef(scales->shape));
      if (std::ssize(shape) < buffer.getTensorType().getRank())
        shape.insert(shape.begin(), std::ssize(names));
      buffer.setSourceScales(ArrayRef(shape));
    }
  }
}

HostTensor decodedWeight(const NamedTensors &weights, const std::string &name) {
  const HostTensor *scales = findScales(weights, name);
  return scales ? applyScales(weights.at(name), *scales) : weights.at(name);
}

Shape decodedShape(BufferOp buffer) {
  Shape shape = buffer.getTensorType().getShape();
  return buffer.getEncoding() ? findEncoding(*buffer.getEncoding())->decodedShape(shape) : shape;
}

bool hasValues(const NamedTensors &weights, BufferOp buffer) { return !namesOfValues(weights, buffer).empty(); }

Result<EncodedWeight> encodeValues(const NamedTensors &weights, BufferOp weight) {
  Result<EncodedWeight> encoded = encode(weights, weight);
  if (!encoded.ok())
    return Status::error("cannot store ", inQuotes(weight.getUserName()), " as ", weight.getEncoding()->str(), ": ",
                         encoded.status().message());
  return encoded;
}

} // namespace hlx
