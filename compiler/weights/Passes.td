include "mlir/Pass/PassBase.td"

def EncodeWeightsPass : Pass<"encode-weights", "::mlir::ModuleOp"> {
  let summary = "Store frozen matrices in an encoding";
  let description = [{
    `read @w -> dequantize(read @w, read @scales)`, for each matrix that is multiplied by or gathered from. The pass
    changes only the module: the values are encoded when the plan is written.
  }];
  let options = [
    Option<"encoding", "encoding", "std::string", "", "A name that --weight-type takes; by default each file's own">,
    Option<"keepsParameters", "keep-parameters", "bool", "false", "Leave parameters to train, and do not freeze them">,
  ];
}
