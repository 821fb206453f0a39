#include "compiler/frontend/onnx/Proto.h"

#include "llvm/ADT/StringRef.h"

#include <onnx/defs/parser.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

namespace hlx::importer {
namespace {

namespace fs = std::filesystem;
using ::onnx::TensorProto;

constexpr std::pair<int, ElementType> kTypes[] = {
    {TensorProto::FLOAT, ElementType::F32},     {TensorProto::FLOAT16, ElementType::F16},
    {TensorProto::BFLOAT16, ElementType::BF16}, {TensorProto::DOUBLE, ElementType::F64},
    {TensorProto::INT64, ElementType::I64},     {TensorProto::INT32, ElementType::I32},
    {TensorProto::INT16, ElementType::I16},     {TensorProto::INT8, ElementType::I8},
    {TensorProto::UINT64, ElementType::U64},    {TensorProto::UINT32, ElementType::U32},
    {TensorProto::UINT16, ElementType::U16},    {TensorProto::UINT8, ElementType::U8},
    {TensorProto::BOOL, ElementType::Bool}};

/// The text parser recurses once for each open bracket.
void checkNesting(std::string_view text) {
  constexpr int kMaxNesting = 100;
  int depth = 0;
  for (char letter : text) {
    if (letter == '{' || letter == '(')
      require(++depth <= kMaxNesting, "brackets are nested more than ", kMaxNesting, " deep");
    else if (letter == '}' || letter == ')')
      depth = std::max(depth - 1, 0);
  }
}

void parseText(std::string_view text, ::onnx::ModelProto &model) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark))
    text.remove_prefix(kByteOrderMark.size());
  require(text.find('\0') == std::string_view::npos, "is not UTF-8 text; save it as UTF-8");
  checkNesting(text);
  std::string terminated(text);
  ::onnx::OnnxParser parser(terminated.c_str());
  try {
    if (auto status = parser.Parse(model); !status.IsOK()) {
      std::string cause = status.ErrorMessage();
      std::ranges::replace(cause, '\n', ' ');
      refuse("is not valid ONNX text: ", printable(cause));
    }
  } catch (const std::logic_error &) {
    // The parser converts numbers with std::stof and its kin, which throw.
    refuse("is not valid ONNX text: the number before ", parser.GetCurrentPos(), " is malformed or out of range");
  }
}

/// Keeps the low `width` bytes of each number, which is how ONNX packs narrow types into wide fields.
template <typename Field>
SharedBytes packed(const Field &numbers, size_t width) {
  std::vector<std::byte> bytes(numbers.size() * width);
  for (int i = 0; i < numbers.size(); ++i)
    std::memcpy(&bytes[i * width], &numbers[i], width);
  return SharedBytes::adopt(std::move(bytes));
}

SharedBytes readTypedField(const TensorProto &proto, ElementType type) {
  size_t width = elementBytes(type);
  switch (type) {
  case ElementType::F32:
    return packed(proto.float_data(), width);
  case ElementType::F64:
    return packed(proto.double_data(), width);
  case ElementType::I64:
    return packed(proto.int64_data(), width);
  case ElementType::U32:
  case ElementType::U64:
    return packed(proto.uint64_data(), width);
  default:
    return packed(proto.int32_data(), width);
  }
}

uint64_t parseByteCount(const std::string &text, const std::string &tensor) {
  uint64_t count = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  require(error == std::errc() && end == text.data() + text.size(), "tensor ", inQuotes(tensor),
          " has an external offset or length that is no number: ", inQuotes(text));
  return count;
}

bool isInside(const fs::path &file, const fs::path &folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

} // namespace

ElementType elementTypeOf(int64_t onnxType, const std::string &what) {
  for (auto [number, type] : kTypes)
    if (number == onnxType)
      return type;
  bool isNamed = onnxType == int(onnxType) && ::onnx::TensorProto_DataType_IsValid(int(onnxType));
  refuse(what, " has the type ",
         isNamed ? std::string(::onnx::TensorProto_DataType_Name(int(onnxType))) : std::to_string(onnxType),
         "; HLX takes floats of 16 bits or more, integers of 8 bits or more, and booleans");
}

int onnxTypeOf(ElementType type) {
  return std::ranges::find(kTypes, type, &std::pair<int, ElementType>::second)->first;
}

void checkShape(std::span<const int64_t> shape, const std::string &what) {
  require(std::ssize(shape) <= kMaxRank, what, " has rank ", shape.size(), "; the limit is ", kMaxRank);
  double elements = 1;
  for (int64_t size : shape) {
    if (size < 0)
      refuse(what, " has a negative size: ", describeShape(shape));
    elements *= double(std::max<int64_t>(size, 1));
    if (size >= kMaxAxisLength || elements > double(kMaxElements))
      refuse(what, " is too large: ", describeShape(shape), "; the limits are 2^31 for an axis and 2^40 elements");
  }
}

std::shared_ptr<::onnx::ModelProto> parseModel(const std::string &path) {
  SharedBytes file = orRefuse(mapFile(path));
  require(!file.bytes.empty(), "the file is empty");
  auto model = std::make_shared<::onnx::ModelProto>();
  if (llvm::StringRef(path).ends_with_insensitive(".onnxtxt")) {
    parseText(file.text(), *model);
  } else {
    require(file.bytes.size() <= INT32_MAX, "an ONNX file holds at most 2 GiB; larger models need external data");
    require(model->ParseFromArray(file.bytes.data(), int(file.bytes.size())),
            "is not an ONNX model, or is cut short or damaged");
  }
  require(model->has_graph() && model->opset_import_size() > 0,
          "has no graph or no opset, so it is not an ONNX model or is cut short");
  return model;
}

HostTensor TensorReader::read(const TensorProto &proto, const std::shared_ptr<const void> &owner) {
  std::string what = "tensor " + inQuotes(proto.name());
  HostTensor tensor{elementTypeOf(proto.data_type(), what), Shape(proto.dims().begin(), proto.dims().end())};
  checkShape(tensor.shape, what);
  uint64_t bytes = tensor.size() * elementBytes(tensor.type);
  if (proto.data_location() == TensorProto::EXTERNAL)
    tensor.data = readExternal(proto, bytes);
  else if (proto.has_raw_data())
    tensor.data = {std::as_bytes(std::span(proto.raw_data())), owner};
  else
    tensor.data = readTypedField(proto, tensor.type);
  require(tensor.data.bytes.size() == bytes, what, " holds ", tensor.data.bytes.size(), " bytes, but ",
          typeName(tensor.type), describeShape(tensor.shape), " needs ", bytes);
  return tensor;
}

SharedBytes TensorReader::readExternal(const TensorProto &proto, uint64_t bytes) {
  std::string location;
  uint64_t offset = 0, length = bytes;
  for (const auto &entry : proto.external_data()) {
    if (entry.key() == "location")
      location = entry.value();
    else if (entry.key() == "offset")
      offset = parseByteCount(entry.value(), proto.name());
    else if (entry.key() == "length")
      length = parseByteCount(entry.value(), proto.name());
  }
  require(!location.empty(), "tensor ", inQuotes(proto.name()), " has external data, but names no file");
  const SharedBytes &file = openExternal(location);
  size_t size = file.bytes.size();
  require(offset <= size && length <= size - offset, "the external data file ", inQuotes(location),
          " is too short: it has ", size, " bytes, and tensor ", inQuotes(proto.name()), " needs ", length,
          " from offset ", offset);
  return file.slice(offset, length);
}

const SharedBytes &TensorReader::openExternal(const std::string &location) {
  if (auto found = files.find(location); found != files.end())
    return found->second;
  std::string what = "the external data file " + inQuotes(location);
  fs::path relative = fs::path(location).lexically_normal();
  require(!relative.has_root_path() && *relative.begin() != "..", what, " is outside the model's folder");

  std::error_code error;
  fs::path folder = fs::canonical(fs::absolute(modelPath).parent_path(), error);
  fs::path target = fs::canonical(folder / relative, error);
  require(!error, what, " is missing; it must lie beside the model");
  // In a Hugging Face cache the model and its data are both links into one folder of blobs.
  require(isInside(target, folder) || target.parent_path() == fs::canonical(modelPath, error).parent_path(), what,
          " is a link to a place outside the model's folder");
  require(fs::is_regular_file(target, error), what, " is not a regular file");
  return files[location] = orRefuse(mapFile((folder / relative).string()));
}

} // namespace hlx::importer
