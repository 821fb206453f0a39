#ifndef HLX_COMPOSITES
#define HLX_COMPOSITES

include "dialects/hlx/Base.td"

def Hlx_SoftmaxOp : Hlx_RootOp<"softmax", "Row", [Hlx_Composite, Hlx_Reduction, SameOperandsAndResultShape]> {
  let summary = "`exp(x - max(x)) / sum(exp(x - max(x)))` along the last axis";
  let description = [{
    A row of only `-inf` gives zeros.
  }];
  let arguments = (ins Hlx_FloatTensor:$input);
  let results = (outs Hlx_FloatTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def Hlx_NormOp : Hlx_RootOp<"norm", "Row", [Hlx_Composite, Hlx_Reduction]> {
  let summary = "Layer or RMS normalization along the last axis, without gain or bias";
  let description = [{
    ```
    centred = x - mean(x) for `layer`, x for `rms`
    scale = rsqrt(mean(centred^2) + epsilon)        without the last axis
    result = centred * scale
    ```

    The gradient needs only the two results.
  }];
  let arguments = (ins Hlx_NormKind:$kind, Hlx_FloatTensor:$input, Hlx_RealAttr:$epsilon);
  let results = (outs Hlx_FloatTensor:$result, Hlx_FloatTensor:$scale);
  let assemblyFormat = "$kind $input `epsilon` $epsilon attr-dict `:` type($input) `->` type($result) `,` type($scale)";
}

def Hlx_CrossEntropyOp : Hlx_RootOp<"cross_entropy", "Row", [Hlx_Composite, Hlx_Reduction, Hlx_Indexing]> {
  let summary = "The loss of each row of logits: `[R, C], [R] -> [R], [R]`";
  let description = [{
    ```
    log_sum[r] = logsumexp(logits[r])
    losses[r] = log_sum[r] - logits[r, labels[r]], or zero if the label is not in [0, C)
    ```
  }];
  let arguments = (ins Hlx_FloatTensor:$logits, Hlx_IntTensor:$labels);
  let results = (outs Hlx_FloatTensor:$losses, Hlx_FloatTensor:$log_sum);
  let extraClassDeclaration = rootDeclaration # Hlx_IndexingMethods<"Labels", "Logits">.text;
}

def Hlx_DeltaRuleOp : Hlx_PureOp<"delta_rule", [Hlx_Composite, AllTypesMatch<["query", "key"]>,
                                                AllTypesMatch<["value", "result"]>]> {
  let summary = "The gated delta rule: linear attention that forgets and corrects";
  let description = [{
    `query` and `key` are `[B, H, S, D]`, `value` is `[B, H, S, E]`, and `log_decay` and `rate` are `[B, H, S, 1]`.
    Each head has a state `M`, `[D, E]`, which starts at zero. At each token:

    ```
    M = exp(log_decay) * M
    M = M + key' * rate * (value - key M)
    result = query M
    ```

    It reaches the device and gets its gradient as the matrix products that `chunk-recurrences` makes of it.
  }];
  let arguments = (ins Hlx_FloatTensor:$query, Hlx_FloatTensor:$key, Hlx_FloatTensor:$value,
                       Hlx_FloatTensor:$log_decay, Hlx_FloatTensor:$rate);
  let results = (outs Hlx_FloatTensor:$result);
}

def Hlx_ConvolutionOp : Hlx_PureOp<"convolution", [Hlx_Composite]> {
  let summary = "`[N, sizes..., C]` and `[F, taps..., C]` give `[N, counts..., F]`, with a window at every place";
  let description = [{
    ```
    result[n, p, f] = sum over t and c of input[n, p + t * dilations - before, c] * filters[f, t, c]
    ```

    Outside the input stand zeros, and the result's type gives the counts. It decomposes into a product with a view of
    the windows. Its input's gradient is a convolution too, so the windows' gradient is never stored.

    ```mlir
    %y = hlx.convolution %x, %w before [1] dilations [1] : (tensor<2x9x4xf32>, tensor<6x3x4xf32>) -> tensor<2x9x6xf32>
    ```
  }];
  let arguments = (ins Hlx_FloatTensor:$input, Hlx_FloatTensor:$filters, DenseI64ArrayAttr:$before,
                       DenseI64ArrayAttr:$dilations);
  let results = (outs Hlx_FloatTensor:$result);
  let assemblyFormat = "operands `before` $before `dilations` $dilations attr-dict `:` functional-type(operands, results)";
}

class Hlx_AttentionOpBase<string mnemonic>
    : Hlx_RootOp<mnemonic, "Attention", [Hlx_Composite, Hlx_Attention, Hlx_Random, DeclareOpInterfaceMethods<Hlx_Cost>,
                                         AttrSizedOperandSegments]> {
  let extraClassDeclaration = rootDeclaration # "bool isMatrixOperand(::mlir::OpOperand &operand);";
  dag tensors = (ins Hlx_FloatTensor:$query, Hlx_FloatTensor:$key, Hlx_FloatTensor:$value);
  dag options = (ins Optional<Hlx_FloatTensor>:$bias, Optional<Hlx_IntTensor>:$position,
                     Optional<Hlx_FloatTensor>:$dropout_rate, Optional<Hlx_IntTensor>:$random_key,
                     Optional<Hlx_IntTensor>:$first_key,
                     Hlx_RealAttr:$scale, OptionalAttr<Hlx_RealAttr>:$softcap, OptionalAttr<Hlx_IntAttr>:$ahead,
                     OptionalAttr<Hlx_IntAttr>:$behind, DefaultValuedAttr<Hlx_IntAttr, "0">:$stream);
  string optionsFormat = [{
    (`bias` $bias^)? (`position` $position^)? (`dropout` $dropout_rate^)? (`key` $random_key^)?
    (`first_key` $first_key^)? attr-dict `:` functional-type(operands, results)
  }];
}

def Hlx_AttentionOp : Hlx_AttentionOpBase<"attention"> {
  let summary = "Scaled dot-product attention";
  let description = [{
    `query` is `[B, S, H, D]`, `key` `[B, T, G, D]`, `value` `[B, T, G, E]` and the result `[B, S, H, E]`. Head `h`
    uses key head `h / (H / G)`. `bias` is `[B, H, S, T]`; `position` is a scalar or `[B]`, and `dropout_rate` a scalar.

    ```
    s[i, j] = scale * query[i] . key[j]
    s = softcap * tanh(s / softcap)                        if softcap is given
    s += bias
    s = -inf unless p - behind <= j <= p + ahead           where p = position + i; either bound may be absent
    s = -inf unless j >= first_key[i]                      if given: [B, S], and never falling along S
    P = softmax(s)                                         zeros in a fully masked row
    P = random(key, stream) >= rate ? P / (1 - rate) : 0   over [B, H, S, T], with dropout
    result[i] = sum over j of P[i, j] * value[j]
    ```

    `ahead = 0` is causal. `log_sum`, `[B, H, S, 2]`, is each row's log-sum-exp in two terms, `top` and
    `log(sum(exp(s - top)))`, since a mask of -3.4e38 would round the second away. `top` is any number near `max(s)`.
    Both are zero in a fully masked row. It serves `hlx.attention_grad` and has no gradient.
  }];
  let arguments = !con(tensors, options);
  let results = (outs Hlx_FloatTensor:$result, Hlx_FloatTensor:$log_sum);
  let assemblyFormat = "$query `,` $key `,` $value" # optionsFormat;
}

def Hlx_AttentionGradOp : Hlx_AttentionOpBase<"attention_grad"> {
  let summary = "The gradients of attention's query, key and value";
  let description = [{
    Takes the operands, attributes and results of an `hlx.attention` and the gradient of its result. It recomputes
    the probabilities from `log_sum`.
  }];
  let arguments = !con(tensors, (ins Hlx_FloatTensor:$output, Hlx_FloatTensor:$log_sum, Hlx_FloatTensor:$output_grad),
                       options);
  let results = (outs Hlx_FloatTensor:$query_grad, Hlx_FloatTensor:$key_grad, Hlx_FloatTensor:$value_grad);
  let assemblyFormat = "$query `,` $key `,` $value `,` $output `,` $log_sum `,` $output_grad" # optionsFormat;
}

#endif
