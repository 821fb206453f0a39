include "mlir/Pass/PassBase.td"

def EncodeWeightsPass : Pass<"encode-weights", "::mlir::ModuleOp"> {
  let summary = "Freeze the matrices, and store them in an encoding";
  let description = [{
    `read @w -> dequantize(read @w, read @scales)`, for each matrix that is multiplied by or gathered from. The pass
    changes only the module: the values are encoded when the plan is assembled.
  }];
  let options = [Option<"encoding", "encoding", "std::string", [{"f16"}], "A name that --weight-type takes">];
}
