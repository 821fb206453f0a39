#ifndef HLX_PRIMITIVES
#define HLX_PRIMITIVES

include "dialects/hlx/Base.td"

def Hlx_ConstantOp : Hlx_PureOp<"constant", [Hlx_NoGradient, AllTypesMatch<["value", "result"]>]> {
  let summary = "A tensor known at compile time";
  let description = [{
    ```mlir
    %half = hlx.constant dense<0.5> : tensor<2x3xf32>
    ```
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Hlx_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
}

def Hlx_IotaOp : Hlx_PureOp<"iota", [Hlx_NoGradient]> {
  let summary = "Each element's index along an axis";
  let description = [{
    ```mlir
    %column = hlx.iota axis 1 : tensor<2x3xi32>
    ```
  }];
  let arguments = (ins Hlx_IntAttr:$axis);
  let results = (outs Hlx_IntTensor:$result);
  let assemblyFormat = "`axis` $axis attr-dict `:` type($result)";
}

def Hlx_RandomOp : Hlx_PureOp<"random", [Hlx_NoGradient, Hlx_Random]> {
  let summary = "Counter-based uniform numbers in [0, 1)";
  let description = [{
    `key` holds a seed, a step and the index of the first example. Axis 0 counts examples. In 32-bit arithmetic,
    the element at flat position `p` of example `e` is

    ```
    k = mix(mix(mix(mix(key[0]) + key[1]) + stream) + key[2] + e)
    result = (mix((p * 0x9e3779b9) ^ k) >> 8) / 2^24
    mix(x): x ^= x >> 16; x *= 0x7feb352d; x ^= x >> 15; x *= 0x846ca68b; x ^= x >> 16
    ```

    So an example draws the same numbers however a step is cut into micro-batches and ranks. A key may also
    be `[examples, 4]`. Each example then takes its own row, with `e = 0`.
  }];
  let arguments = (ins Hlx_IntTensor:$key, Hlx_IntAttr:$stream);
  let results = (outs Hlx_FloatTensor:$result);
  let assemblyFormat = "$key `stream` $stream attr-dict `:` type($key) `->` type($result)";
}

// An op whose `kind` is a row of a table in Functions.td.
class Hlx_FunctionOp<string mnemonic, string kindType, FunctionTable table, list<string> sameTypes>
    : Hlx_PureOp<mnemonic, [Hlx_Elementwise, AllTypesMatch<sameTypes>]> {
  let extraClassDeclaration = "static const ElementwiseFunction &functionOf(" # kindType # " kind);\n" #
                              "const ElementwiseFunction &getFunction() { return functionOf(getKind()); }\n";
  let extraClassDefinition =
      "const ElementwiseFunction &$cppClass::functionOf(" # kindType # " kind) {\n" # table.lookup # "}\n";
}

def Hlx_UnaryOp : Hlx_FunctionOp<"unary", "UnaryKind", UnaryTable, ["input", "result"]> {
  let summary = "A function of each element";
  let description = !strconcat([{
    `not` also takes booleans. `round` goes to the nearest even, and so do `round_f16` and `round_bf16`, whose
    gradient is a cast's. `tanhCdf` is the tanh approximation of the normal distribution's `normalCdf`. Each `_slope` is
    the derivative of its activation.

    ```mlir
    %y = hlx.unary gelu %x : tensor<4xf32>
    ```

}], UnaryTable.manual);
  let arguments = (ins Hlx_UnaryKind:$kind, Hlx_Tensor:$input);
  let results = (outs Hlx_Tensor:$result);
  let assemblyFormat = "$kind $input attr-dict `:` type($result)";
}

def Hlx_BinaryOp : Hlx_FunctionOp<"binary", "BinaryKind", BinaryTable, ["lhs", "rhs", "result"]> {
  let summary = "A function of each pair of elements";
  let description = !strconcat([{
    `and`, `or` and `xor` also take booleans. Integers wrap at 32 bits.

    ```mlir
    %sum = hlx.binary add %a, %b : tensor<4xf32>
    ```

}], BinaryTable.manual);
  let arguments = (ins Hlx_BinaryKind:$kind, Hlx_Tensor:$lhs, Hlx_Tensor:$rhs);
  let results = (outs Hlx_Tensor:$result);
  let assemblyFormat = "$kind $lhs `,` $rhs attr-dict `:` type($result)";
}

def Hlx_CompareOp : Hlx_PureOp<"compare", [Hlx_Elementwise, Hlx_NoGradient, SameTypeOperands,
                                         SameOperandsAndResultShape]> {
  let summary = "Compares each pair of elements; with a NaN only `ne` holds";
  let description = [{
    ```mlir
    %less = hlx.compare lt %a, %b : tensor<4xf32> -> tensor<4xi1>
    ```
  }];
  let arguments = (ins Hlx_Predicate:$predicate, Hlx_Tensor:$lhs, Hlx_Tensor:$rhs);
  let results = (outs Hlx_BoolTensor:$result);
  let assemblyFormat = "$predicate $lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)";
  let hasVerifier = 0;
}

def Hlx_SelectOp : Hlx_PureOp<"select", [Hlx_Elementwise, AllTypesMatch<["on_true", "on_false", "result"]>,
                                       SameOperandsAndResultShape]> {
  let summary = "`condition ? on_true : on_false` for each element";
  let description = [{
    ```mlir
    %y = hlx.select %less, %a, %b : tensor<4xi1>, tensor<4xf32>
    ```
  }];
  let arguments = (ins Hlx_BoolTensor:$condition, Hlx_Tensor:$on_true, Hlx_Tensor:$on_false);
  let results = (outs Hlx_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` type($condition) `,` type($result)";
  let hasVerifier = 0;
}

def Hlx_StopGradientOp : Hlx_PureOp<"stop_gradient", [Hlx_Elementwise, Hlx_NoGradient,
                                                      AllTypesMatch<["input", "result"]>]> {
  let summary = "The input, as a constant of the backward pass";
  let description = [{
    PyTorch's `detach`. It is removed once the backward graph is built.

    ```mlir
    %fixed = hlx.stop_gradient %x : tensor<4xf32>
    ```
  }];
  let arguments = (ins Hlx_Tensor:$input);
  let results = (outs Hlx_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
  let hasVerifier = 0;
}

// An op of one operand, printed as `%x ATTRIBUTES : from -> to`.
class Hlx_OneOperandOp<string mnemonic, string attributes = "", list<Trait> traits = []>
    : Hlx_PureOp<mnemonic, traits> {
  let results = (outs Hlx_Tensor:$result);
  let assemblyFormat = "$input " # attributes # " attr-dict `:` type($input) `->` type($result)";
}

def Hlx_CastOp : Hlx_OneOperandOp<"cast", "", [Hlx_Elementwise, SameOperandsAndResultShape]> {
  let summary = "Changes the element type";
  let description = [{
    A float becomes an integer by rounding toward zero, and anything but zero becomes true. A float type says how a
    value is stored: inside a kernel it may be kept more precisely.
  }];
  let arguments = (ins Hlx_Tensor:$input);
  let hasVerifier = 0;
}

def Hlx_DequantizeOp : Hlx_PureOp<"dequantize", [Hlx_NoGradient]> {
  let summary = "The values of a frozen weight, from the form in which it is stored";
  let description = [{
    `encoding` names a row of `runtime/tensor/Encodings.cpp`, which gives the type of `stored`. A block encoding is
    stored as bytes, so the last axis of `stored` is the size of a row's blocks. An encoding with scales takes a tensor
    of them, whose axes divide the result's: each multiplies one rectangle of it, such as a row.

    ```mlir
    %v = hlx.dequantize "q4_k" %blocks : (tensor<8x144xi8>) -> tensor<8x256xf32>
    %w = hlx.dequantize "fp8" %stored, %scales : (tensor<8x4xf8E4M3FN>, tensor<8x1xf32>) -> tensor<8x4xf32>
    ```
  }];
  let arguments = (ins StrAttr:$encoding, Hlx_StoredTensor:$stored, Optional<Hlx_FloatTensor>:$scales);
  let results = (outs Hlx_FloatTensor:$result);
  let assemblyFormat = "$encoding operands attr-dict `:` functional-type(operands, results)";
}

def Hlx_ReshapeOp : Hlx_OneOperandOp<"reshape", "", [Hlx_View, SameOperandsAndResultElementType]> {
  let summary = "The same elements in row-major order, in another shape";
  let extraClassDeclaration = "bool keepsOrder() { return true; }";
  let arguments = (ins Hlx_Tensor:$input);
}

def Hlx_TransposeOp : Hlx_OneOperandOp<"transpose", "$permutation", [Hlx_View, SameOperandsAndResultElementType]> {
  let summary = "Axis `i` of the result is axis `permutation[i]` of the input";
  let description = [{
    ```mlir
    %t = hlx.transpose %x [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
    ```
  }];
  let arguments = (ins Hlx_StoredTensor:$input, DenseI64ArrayAttr:$permutation);
  let results = (outs Hlx_StoredTensor:$result);
}

def Hlx_BroadcastOp : Hlx_OneOperandOp<"broadcast", "", [Hlx_View, SameOperandsAndResultElementType]> {
  let summary = "Repeats the input along axes of size one; the rank stays";
  let arguments = (ins Hlx_Tensor:$input);
}

defvar axisRange = "`axis` $axis `start` $start `stride` $stride";

def Hlx_SliceOp : Hlx_OneOperandOp<"slice", axisRange, [Hlx_View, Hlx_AlongAxis, SameOperandsAndResultElementType]> {
  let summary = "`result[i] = input[start + i * stride]` along one axis";
  let extraClassDeclaration = "bool keepsAllElements() { return false; }";
  let description = [{
    The stride may be negative, but not zero. The result's type gives the length.

    ```mlir
    %odd = hlx.slice %x axis 0 start 1 stride 2 : tensor<6xf32> -> tensor<3xf32>
    ```
  }];
  let arguments = (ins Hlx_Tensor:$input, Hlx_IntAttr:$axis, Hlx_IntAttr:$start, Hlx_IntAttr:$stride);
}

def Hlx_PadOp : Hlx_OneOperandOp<"pad", axisRange, [Hlx_AlongAxis, SameOperandsAndResultElementType]> {
  let summary = "`result[start + i * stride] = input[i]` along one axis, and zero elsewhere";
  let description = [{
    The adjoint of `hlx.slice`.

    ```mlir
    %y = hlx.pad %x axis 0 start 1 stride 1 : tensor<3xf32> -> tensor<6xf32>
    ```
  }];
  let arguments = (ins Hlx_Tensor:$input, Hlx_IntAttr:$axis, Hlx_IntAttr:$start, Hlx_IntAttr:$stride);
}

def Hlx_ConcatOp : Hlx_PureOp<"concat", [Hlx_AlongAxis, SameOperandsAndResultElementType]> {
  let summary = "Joins tensors along one axis";
  let description = [{
    ```mlir
    %y = hlx.concat %a, %b axis 0 : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
    ```
  }];
  let arguments = (ins Variadic<Hlx_Tensor>:$inputs, Hlx_IntAttr:$axis);
  let results = (outs Hlx_Tensor:$result);
  let assemblyFormat = "$inputs `axis` $axis attr-dict `:` functional-type($inputs, $result)";
}

def Hlx_AfterOp : Hlx_PureOp<"after", [Hlx_View, AllTypesMatch<["input", "result"]>]> {
  let summary = "The input, but not before `anchor` is computed";
  let description = [{
    Keeps a recomputed value apart from the original, and delays it until the backward pass needs it.

    ```mlir
    %late = hlx.after %x, %gradient : tensor<4xf32>, tensor<8xf32>
    ```
  }];
  let arguments = (ins Hlx_Tensor:$input, Hlx_Tensor:$anchor);
  let results = (outs Hlx_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` type($input) `,` type($anchor)";
  let extraClassDeclaration = "bool keepsOrder() { return true; }";
  let hasVerifier = 0;
}

def Hlx_ReduceOp : Hlx_PureOp<"reduce", [Hlx_Reduction, DeclareOpInterfaceMethods<Hlx_Root>,
                                       SameOperandsAndResultElementType]> {
  let summary = "Combines the floats or integers along one axis, which the result lacks";
  let description = [{
    `min` and `max` pass a NaN on. `logsumexp` is `log(sum(exp(x)))` without overflow.

    ```mlir
    %sums = hlx.reduce sum %x axis 1 : tensor<2x3xf32> -> tensor<2xf32>
    ```
  }];
  let arguments = (ins Hlx_ReduceKind:$kind, Hlx_Tensor:$input, Hlx_IntAttr:$axis);
  let results = (outs Hlx_Tensor:$result);
  let assemblyFormat = "$kind $input `axis` $axis attr-dict `:` type($input) `->` type($result)";
  let extraClassDeclaration = "int64_t getReducedAxis() { return getAxis(); }";
}

def Hlx_MatmulOp : Hlx_RootOp<"matmul", "Matmul", [Hlx_Product, DeclareOpInterfaceMethods<Hlx_Cost>]> {
  let summary = "`[M, K] x [K, N] -> [M, N]`, or the same with a leading batch axis on all three";
  let description = [{
    Sums are kept in f32, whatever the float types.

    ```mlir
    %y = hlx.matmul %a, %b : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins Hlx_FloatTensor:$lhs, Hlx_FloatTensor:$rhs);
  let results = (outs Hlx_FloatTensor:$result);
}

def Hlx_GroupedMatmulOp : Hlx_RootOp<"grouped_matmul", "Matmul", [Hlx_Product, DeclareOpInterfaceMethods<Hlx_Cost>]> {
  let summary = "One product for each of E groups, whose sizes are known only at run time";
  let description = [{
    Group `e` is the range from `bounds[e]` to `bounds[e + 1]`. The E + 1 bounds rise from zero, and they and the
    length of the grouped axis are multiples of 128, so that no tile straddles two groups.

    - `rows`: `[M, K] x [E, K, N] -> [M, N]`. A row in group `e` meets `rhs[e]`; rows past the last group give zeros.
    - `depth`: `[M, K] x [K, N] -> [E, M, N]`. `result[e]` sums over group `e` of K.
  }];
  let arguments = (ins Hlx_GroupAxis:$axis, Hlx_FloatTensor:$lhs, Hlx_FloatTensor:$rhs, Hlx_IntTensor:$bounds);
  let results = (outs Hlx_FloatTensor:$result);
  let extraClassDeclaration = rootDeclaration # "static constexpr int64_t kAlignment = 128;";
  let assemblyFormat = "$axis operands attr-dict `:` functional-type(operands, results)";
}

def Hlx_GatherOp : Hlx_PureOp<"gather", [Hlx_Indexing, AllElementTypesMatch<["table", "result"]>]> {
  let summary = "`result[b, n, c] = table[b, indices[b, n], c]`";
  let description = [{
    An index outside the table gives zeros.

    ```mlir
    %rows = hlx.gather %table, %ids : (tensor<1x260x8xf32>, tensor<1x5xi32>) -> tensor<1x5x8xf32>
    ```
  }];
  let arguments = (ins Hlx_Tensor:$table, Hlx_IntTensor:$indices);
  let extraClassDeclaration = Hlx_IndexingMethods<"Indices", "Table">.text;
  let results = (outs Hlx_Tensor:$result);
}

def Hlx_ScatterOp : Hlx_RootOp<"scatter", "Scatter", [Hlx_Indexing, Hlx_Update, AllTypesMatch<["base", "result"]>]> {
  let summary = "Combines `updates[b, n, c]` into `base[b, indices[b, n], c]`, in the order of `n`";
  let description = [{
    Takes floats or integers. An index outside `base` is ignored. With `add` it is the adjoint of `hlx.gather`.
  }];
  let arguments = (ins Hlx_ScatterKind:$kind, Hlx_Tensor:$base, Hlx_IntTensor:$indices, Hlx_Tensor:$updates);
  let extraClassDeclaration = rootDeclaration # Hlx_IndexingMethods<"Indices", "Base">.text;
  let results = (outs Hlx_Tensor:$result);
  let assemblyFormat = "$kind operands attr-dict `:` functional-type(operands, results)";
}

def Hlx_InsertOp : Hlx_RootOp<"insert", "Insert", [Hlx_Update, AllTypesMatch<["base", "result"]>]> {
  let summary = "`base` with `result[b, position + n, c] = update[b, n, c]`";
  let description = [{
    Appends to a cache; `position` is a scalar or `[B]`, and rows that fall outside are dropped. `base` must be read
    from a buffer and the result written to the same one, so that only the new rows move. It has no gradient.
  }];
  let arguments = (ins Hlx_Tensor:$base, Hlx_Tensor:$update, Hlx_IntTensor:$position);
  let results = (outs Hlx_Tensor:$result);
}

def Hlx_TopKOp : Hlx_RootOp<"topk", "TopK"> {
  let summary = "The K largest elements of each row and their columns: `[R, C] -> [R, K], [R, K]`";
  let description = [{
    Largest first, ties to the lower column. A NaN counts as the largest.

    ```mlir
    %values, %columns = hlx.topk %x : (tensor<2x9xf32>) -> (tensor<2x3xf32>, tensor<2x3xi32>)
    ```
  }];
  let arguments = (ins Hlx_Tensor:$input);
  let results = (outs Hlx_Tensor:$values, Hlx_IntTensor:$indices);
}

#endif
