// How each kernel runs. `configure-kernels` writes these attributes, and code generation obeys them. They form a dialect
// of their own, so that only the backend is compiled again when they change.
#ifndef HLX_KERNEL_CONFIG
#define HLX_KERNEL_CONFIG

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"

def ConfigDialect : Dialect {
  let name = "hlx_config";
  let cppNamespace = "::hlx";
  let summary = "The tiles, threads and stages of kernels";
  let description = [{
    The `config` of an `hlx.kernel` is one of these attributes, or an array of two if the kernel takes two dispatches
    that differ. `threads` is always the size of a workgroup, and a vector is four neighbouring elements.
  }];
  let useDefaultAttributePrinterParser = 1;
}

class Config_Enum<string name, string summary, list<list<string>> cases>
    : I32EnumAttr<name, summary, !foreach(i, !range(cases), I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::hlx";
  let genSpecializedAttr = 0;
}

def Config_Engine : Config_Enum<"Engine", "what multiplies matrices", [
  // Dot products in f32, one row of the result at a time.
  ["Matvec", "matvec"],
  // Multiply-adds in f32, or dot products of four 8-bit integers, on tiles in registers.
  ["Registers", "registers"],
  // VK_KHR_cooperative_matrix, on operands that hooks put into shared memory.
  ["SubgroupMatrices", "subgroup_matrices"],
  // VK_NV_cooperative_matrix2, on operands that it loads straight from strided tensors.
  ["TensorAddressing", "tensor_addressing"]]>;

def Config_LoadOrder : Config_Enum<"LoadOrder", "which neighbours in a matrix are loaded together", [
  ["RowMajor", "row_major"], ["ColumnMajor", "column_major"]]>;

class Config_Attr<string name, string word> : AttrDef<ConfigDialect, name> {
  let mnemonic = word;
  let assemblyFormat = "`<` struct(params) `>`";
}

def Config_MatrixShape : Config_Attr<"MatrixShape", "matrix"> {
  let summary = "The M, N and K of a device's matrix instruction, and the size of the subgroup that runs it";
  let description = [{
    `int8_k` is the K of the instruction on 8-bit integers, in a module that uses it.
  }];
  let parameters = (ins "int64_t":$m, "int64_t":$n, "int64_t":$k, "int64_t":$subgroup,
                        DefaultValuedParameter<"int64_t", "0">:$int8_k);
}

def Config_Device : Config_Attr<"Device", "device"> {
  let summary = "What the kernels of a module may use";
  let description = [{
    The module's `hlx.device`. `profile` names the figures that the choices came from. A kernel on matrix units gets a
    variant for each of `matrix_shapes`, and the executor takes the first shape that its device offers.
    `hlx.other_devices` lists the profiles for which products and attention may have another configuration.
  }];
  let parameters = (ins StringRefParameter<>:$target, StringRefParameter<>:$profile, "int64_t":$shared_bytes,
                        "int64_t":$max_threads, "::mlir::ArrayAttr":$matrix_shapes);
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kName = "hlx.device", kOthersName = "hlx.other_devices";
    auto getShapes() const { return getMatrixShapes().getAsRange<MatrixShapeAttr>(); }
    MatrixShapeAttr getShape(unsigned index) const { return ::llvm::cast<MatrixShapeAttr>(getMatrixShapes()[index]); }
  }];
  let genVerifyDecl = 1;
}

def Config_Map : Config_Attr<"MapConfig", "map"> {
  let summary = "Each thread of a `map` or `insert` kernel computes `width` neighbouring elements";
  let description = [{
    That is 1 or 4, or 8 in a `map` whose results have 16 bits and no gaps, so that a store moves 16 bytes.
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$width);
}

def Config_Row : Config_Attr<"RowConfig", "row"> {
  let summary = "Threads share a row, and each loads several vectors at a time";
  let description = [{
    A row that fits in one such round stays in registers, and is read once however often it is reduced.
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$threads_per_row, "int64_t":$vectors_in_flight);
}

def Config_Column : Config_Attr<"ColumnConfig", "column"> {
  let summary = "Threads share `width` neighbouring columns, and each loads several rows of them at a time";
  let parameters = (ins "int64_t":$threads, "int64_t":$threads_per_column, "int64_t":$width, "int64_t":$rows_in_flight);
}

def Config_QuantizeColumns : Config_Attr<"QuantizeColumnsConfig", "quantize_columns"> {
  let summary = "A workgroup takes one of the `parts` of some columns, and threads share four of them";
  let parameters = (ins "int64_t":$threads, "int64_t":$threads_per_column, "int64_t":$parts);
}

def Config_Fragments : Config_Attr<"FragmentsConfig", "fragments"> {
  let summary = "A workgroup takes 32 rows through shared memory, and each thread `packs` times 16 bytes of them";
  let description = [{
    A row is neighbours in the `order`. With `by_runs`, a thread takes the four packs that share the scales of an encoded weight.
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$packs, EnumParameter<Config_LoadOrder>:$order,
                        DefaultValuedParameter<"bool", "false">:$by_runs);
}

def Config_Scatter : Config_Attr<"ScatterConfig", "scatter"> {
  let summary = "Threads share a row of the result, and a workgroup looks through the indices a batch at a time";
  let parameters = (ins "int64_t":$threads, "int64_t":$threads_per_row, "int64_t":$vectors_per_thread,
                        "int64_t":$indices_per_batch);
}

def Config_TopK : Config_Attr<"TopKConfig", "topk"> {
  let summary = "A workgroup takes one of the `parts` of a row";
  let description = [{
    With several parts, a second dispatch of one part merges their winners.
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$parts, "int64_t":$elements_in_flight);
}

def Config_RowPrologue : Config_Attr<"RowPrologue", "row_prologue"> {
  let summary = "The row reductions that run before a product, as in `row`";
  let description = [{
    With `keeps_rows`, the finished left operand stays in shared memory. Otherwise only the rows' statistics do, and
    the product computes its operand from them.
  }];
  let parameters = (ins "int64_t":$threads_per_row, "int64_t":$vectors_in_flight, "bool":$keeps_rows);
}

def Config_ThinOperands : Config_Attr<"ThinOperands", "thin"> {
  let summary = "How the operands of the second product of an `hlx.fused_matmul` are loaded";
  let parameters = (ins EnumParameter<Config_LoadOrder>:$lhs, EnumParameter<Config_LoadOrder>:$rhs);
}

def Config_Matmul : Config_Attr<"MatmulConfig", "matmul"> {
  let summary = "A workgroup computes a tile of the result, in steps of `tile_k`";
  let description = [{
    If the left operand is in fragments, the kernel finds the transposed result, from the transposed operands in the other
    order. All below then describes that product.

    - `stages` steps have their operands in flight at once. The engines that go through shared memory have two,
      or one on `subgroup_matrices` where registers are few. If the right operand is in fragments, they are the left
      one's tiles in shared memory.
    - `split_k` is the number of parts into which the pass `split` has cut K. They are the product's batch.
    - Tiles start in bands of `band` rows of tiles, so that those in flight share operands in the cache.
    - `subgroups_across` says for each matrix shape how many subgroups lie side by side in a tile.
    - With two `halves`, a step of `subgroup_matrices` is loaded whole and passes through shared memory in two turns.
    - Its sums leave in strips that are `strip_matrices` high, and the epilogue's loads for a strip start together.
    - A thread of `matvec` takes `tile_k` neighbours along K: a vector, or the 32 that share the scales of an encoded
      weight. It takes `stages` of those at a time, which lie along K if they are vectors, and else side by side.
      In the second case, `staged_runs` runs for each thread of the left operand are in shared memory at once.
  }];
  let parameters = (ins EnumParameter<Config_Engine>:$engine, "int64_t":$tile_m, "int64_t":$tile_n, "int64_t":$tile_k,
                        "int64_t":$threads, "int64_t":$stages, "int64_t":$split_k, "int64_t":$band,
                        EnumParameter<Config_LoadOrder>:$lhs, EnumParameter<Config_LoadOrder>:$rhs,
                        OptionalParameter<"::mlir::DenseI64ArrayAttr">:$subgroups_across,
                        OptionalParameter<"RowPrologueAttr">:$prologue, OptionalParameter<"ThinOperandsAttr">:$thin,
                        DefaultValuedParameter<"int64_t", "1">:$halves,
                        DefaultValuedParameter<"int64_t", "1">:$staged_runs,
                        DefaultValuedParameter<"int64_t", "1">:$strip_matrices);
}

def Config_Attention : Config_Attr<"AttentionConfig", "attention"> {
  let summary = "A workgroup holds `own` queries, and walks the keys `other` at a time";
  let description = [{
    A gradient has two configurations. Either the first finds that of the queries, and the second those of the keys and
    values, for which it holds keys and walks queries. Or that one comes first and also stores the gradient of the
    scores, which a `matmul` then multiplies by the keys. `threads` has a number for each matrix shape, or one on
    `registers`.

    `few_registers` keeps the loops of `registers` rolled, and the own rows of `subgroup_matrices` in shared memory.
    Otherwise that engine holds them in registers. Then `pieces` workgroups share the columns of the sums, and
    `unrolled` unrolls its loops even on a CPU. The heaviest tiles of each `band` of heads start first.
  }];
  let parameters = (ins EnumParameter<Config_Engine>:$engine, "int64_t":$own, "int64_t":$other,
                        "::mlir::DenseI64ArrayAttr":$threads, DefaultValuedParameter<"bool", "false">:$few_registers,
                        DefaultValuedParameter<"int64_t", "1">:$band, DefaultValuedParameter<"int64_t", "1">:$pieces,
                        DefaultValuedParameter<"bool", "false">:$unrolled);
}

def Config_Decoding : Config_Attr<"DecodingConfig", "decoding"> {
  let summary = "A workgroup takes one query and one part of the keys, and a second dispatch merges the parts";
  let parameters = (ins "int64_t":$threads, "int64_t":$keys_per_part);
}

def Config_Variant : Config_Attr<"Variant", "variant"> {
  let summary = "The configuration that the devices of some profiles take in place of a kernel's `config`";
  let description = [{
    An element of the kernel's `hlx.variants`. The profiles have the same matrix shapes.
  }];
  let parameters = (ins "::mlir::ArrayAttr":$profiles, "::mlir::Attribute":$config);
  let extraClassDeclaration = [{ static constexpr ::llvm::StringLiteral kListName = "hlx.variants"; }];
}

#endif
