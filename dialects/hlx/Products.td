// The forms that the backend gives to products once their gradients exist. They have no gradient rules.
#ifndef HLX_PRODUCTS
#define HLX_PRODUCTS

include "dialects/hlx/Base.td"

class Hlx_QuantizeOp<string mnemonic, string root, list<Trait> traits = []> : Hlx_RootOp<mnemonic, root, traits> {
  let arguments = (ins Hlx_FloatTensor:$input);
  let results = (outs StaticShapeTensorOf<[I8]>:$integers, StaticShapeTensorOf<[F32]>:$scales);
}

def Hlx_QuantizeRowsOp : Hlx_QuantizeOp<"quantize_rows", "Row", [Hlx_Reduction]> {
  let summary = "Rotates each row and rounds it to 8 bits: `[R, K] -> [R, K], [R]`";
  let description = [{
    K is a multiple of 16. Each 16 neighbours are multiplied by the Hadamard matrix `H[i, j] = (-1)^popcount(i & j) / 4`,
    which spreads an outlier over all of them. It is orthogonal, so it keeps the dot product of two rows.

    ```
    scales[r] = max(abs(rotated[r])) / 127
    integers[r] = round(rotated[r] / scales[r]), to the nearest even, or zeros if the scale is zero
    ```
  }];
  let extraClassDeclaration = rootDeclaration # "static constexpr int64_t kRotation = 16, kLargestInteger = 127;";
}

def Hlx_QuantizeColumnsOp : Hlx_QuantizeOp<"quantize_columns", "QuantizeColumns"> {
  let summary = "`hlx.quantize_rows` of the transposed input: `[K, R] -> [R, K], [R]`";
  let description = [{
    `known_scales` are the scales of the same input, found earlier. They save a pass over it.
  }];
  let arguments = (ins Hlx_FloatTensor:$input, Optional<StaticShapeTensorOf<[F32]>>:$known_scales);
}

def Hlx_ToFragmentsOp : Hlx_RootOp<"to_fragments", "Fragments"> {
  let summary = "The same matrices, stored in the order in which the registers of matrix units hold them";
  let description = [{
    Only the driver knows that order, so only products read the result, and each has at most one such operand. The
    encoding of its type says which: `"lhs_fragments"` or `"rhs_fragments"`. The elements are 16-bit floats, or on the
    right also 8-bit integers.

    ```mlir
    %prepared = hlx.to_fragments %w : (tensor<64x32xf16>) -> tensor<64x32xf16, "rhs_fragments">
    ```
  }];
  let arguments = (ins Hlx_StoredTensor:$input);
  let results = (outs Hlx_StoredTensor:$result);
  let extraClassDeclaration = rootDeclaration # [{
    static ::mlir::RankedTensorType typeFor(::mlir::RankedTensorType input, bool isLeft);
    bool isLeft() { return getType() == typeFor(getInput().getType(), true); }
  }];
}

def Hlx_FusedMatmulOp : Hlx_RootOp<"fused_matmul", "Matmul", [Hlx_Product, DeclareOpInterfaceMethods<Hlx_Cost>,
                                                             AttrSizedOperandSegments]> {
  let summary = "`[M, K] x [K, N]`, of floats or of scaled 8-bit integers, plus a product with a short sum";
  let description = [{
    ```
    result = lhs x rhs * lhs_scales[m] * rhs_scales[n] + thin_lhs x thin_rhs
    ```

    The scales come with integer operands, whose sums are exact in 32 bits. The second product is optional. So are two
    `bounds`, as of one group of rows in `hlx.grouped_matmul`: past them the first product gives zeros.

    ```mlir
    %y = hlx.fused_matmul %x, %w plus %low, %up
        : (tensor<8x64xf16>, tensor<64x32xf16>, tensor<8x4xf16>, tensor<4x32xf16>) -> tensor<8x32xf16>
    ```
  }];
  let arguments = (ins Hlx_StoredTensor:$lhs, Hlx_StoredTensor:$rhs,
                       Optional<Hlx_FloatTensor>:$lhs_scales, Optional<Hlx_FloatTensor>:$rhs_scales,
                       Optional<Hlx_IntTensor>:$bounds,
                       Optional<Hlx_FloatTensor>:$thin_lhs, Optional<Hlx_FloatTensor>:$thin_rhs);
  let results = (outs Hlx_FloatTensor:$result);
  let extraClassDeclaration = rootDeclaration # [{
    /// The longest K whose sums of 8-bit products cannot overflow.
    static constexpr int64_t kLongestIntegerSum = 1 << 17;
    bool isInt8() { return bool(getLhsScales()); }
    bool isThinOperand(::mlir::OpOperand &use) {
      return getThinLhs() && use.getOperandNumber() + 2 >= getOperation()->getNumOperands();
    }
  }];
  let assemblyFormat = [{
    $lhs `,` $rhs (`scales` $lhs_scales^ `,` $rhs_scales)? (`within` $bounds^)? (`plus` $thin_lhs^ `,` $thin_rhs)?
    attr-dict `:` functional-type(operands, results)
  }];
}

def Hlx_UnzipOp : Hlx_RootOp<"unzip", "Matmul"> {
  let summary = "Deals a product's columns to two results, four at a time: `[M, 2N] -> [M, N], [M, N]`";
  let description = [{
    ```
    first[m, n] = input[m, n / 4 * 8 + n % 4]
    second[m, n] = input[m, n / 4 * 8 + n % 4 + 4]
    ```

    It is the only use of the product, and runs in its kernel. A thread then holds the same elements of both results, so
    an epilogue can combine them, as a gate does.
  }];
  let arguments = (ins Hlx_FloatTensor:$input);
  let results = (outs Hlx_FloatTensor:$first, Hlx_FloatTensor:$second);
  let extraClassDeclaration = rootDeclaration # "static constexpr int64_t kColumnsAtATime = 4;";
}

#endif
