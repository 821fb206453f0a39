#include "compiler/backend/fusion/FrozenMatrices.h"

#include "compiler/backend/target/GraphQueries.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {
namespace {

int64_t elementsOf(BufferOp buffer) { return buffer.getTensorType().getNumElements(); }

RankedTensorType withRows(RankedTensorType type, int64_t rows) { return type.clone({rows, type.getDimSize(1)}); }

BufferOp stackBuffers(ModuleEditor &editor, ArrayRef<FrozenMatrix> matrices) {
  BufferOp first = matrices.front().buffer;
  if (first.getWithin())
    return editor.buffer(*first.getWithin());
  int64_t rows = 0, offset = 0;
  for (const FrozenMatrix &matrix : matrices)
    rows += matrix.buffer.getTensorType().getDimSize(0);
  BufferOp whole =
      editor.addBuffer(Role::Frozen, (first.getSymName() + ".joined").str(), withRows(first.getTensorType(), rows));
  whole.setEncodingAttr(first.getEncodingAttr());
  for (const FrozenMatrix &matrix : matrices) {
    matrix.buffer.setWithin(whole.getSymName());
    matrix.buffer.setOffset(offset);
    offset += elementsOf(matrix.buffer);
  }
  return whole;
}

} // namespace

std::optional<FrozenMatrix> FrozenMatrix::of(Value values, const ModuleEditor &editor) {
  // The next weight starts on a whole pack, of 8-bit integers too.
  constexpr int64_t kAlignment = 16;
  FrozenMatrix matrix;
  Operation *source = values.getDefiningOp();
  for (; isa<CastOp, DequantizeOp>(source) && source->getNumOperands() == 1;
       source = source->getOperand(0).getDefiningOp())
    matrix.decoding.insert(matrix.decoding.begin(), source);
  auto read = dyn_cast<ReadOp>(source);
  if (!read || bytesOf(read) % kAlignment != 0 || shapeOf(read).front() % kAlignment != 0)
    return std::nullopt;
  matrix.buffer = editor.buffer(read.getBuffer());
  // The executor lends a weight that is prepared by itself a place of its own.
  bool isPrepared = bool(editor.entry((step::kPreparationPrefix + read.getBuffer()).str()));
  bool canMove = matrix.buffer.getRole() == Role::Frozen && !matrix.buffer.getScales() && !isPrepared;
  return canMove ? std::optional(matrix) : std::nullopt;
}

bool FrozenMatrix::isStoredLike(const FrozenMatrix &other) const {
  return buffer != other.buffer && buffer.getEncoding() == other.buffer.getEncoding() &&
         buffer.getTensorType().getElementType() == other.buffer.getTensorType().getElementType() &&
         decoding.size() == other.decoding.size();
}

bool canBeStacked(ArrayRef<FrozenMatrix> matrices, const ModuleEditor &editor) {
  std::optional<StringRef> whole = matrices.front().buffer.getWithin();
  int64_t offset = 0;
  for (auto [index, matrix] : llvm::enumerate(matrices)) {
    auto isAlike = [&](const FrozenMatrix &earlier) { return earlier.isStoredLike(matrix); };
    if (!llvm::all_of(matrices.take_front(index), isAlike) || matrix.buffer.getWithin() != whole ||
        (whole && matrix.buffer.getOffset() != offset))
      return false;
    offset += elementsOf(matrix.buffer);
  }
  return !whole || elementsOf(editor.buffer(*whole)) == offset;
}

Value readStacked(Builder &b, ModuleEditor &editor, ArrayRef<FrozenMatrix> matrices) {
  Value values = b.read(stackBuffers(editor, matrices));
  int64_t rows = shapeOf(values).front();
  for (Operation *op : matrices.front().decoding) {
    Operation *copy = b.clone(*op);
    copy->setOperand(0, values);
    values = copy->getResult(0);
    values.setType(withRows(typeOf(values), rows));
  }
  return values;
}

} // namespace hlx
