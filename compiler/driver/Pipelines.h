// The named pass pipelines. hlxc runs them in this order, and hlx-opt offers each as a flag.
#pragma once

#include "compiler/backend/target/OptionValues.h"
#include "compiler/training/LossChoice.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace hlx {

struct ImportPipelineOptions : mlir::PassPipelineOptions<ImportPipelineOptions> {
  Option<bool> recognise{*this, "recognise", llvm::cl::desc("The graph comes from an exporter"), llvm::cl::init(true)};
  Option<bool> generate{*this, "generate", llvm::cl::desc("Let a causal graph generate text"), llvm::cl::init(false)};
};
void buildImportPipeline(mlir::OpPassManager &passes, const ImportPipelineOptions &options);

struct WeightsPipelineOptions : mlir::PassPipelineOptions<WeightsPipelineOptions> {
  Option<int64_t> loraRank{*this, "lora", llvm::cl::desc("The rank of the adapters, if any"), llvm::cl::init(0)};
  Option<double> loraAlpha{*this, "lora-alpha", llvm::cl::desc("Zero stands for the rank"), llvm::cl::init(0)};
  ListOption<std::string> loraTargets{*this, "lora-target", llvm::cl::desc("Globs of the weights to adapt")};
  ListOption<std::string> loraTrained{*this, "lora-train", llvm::cl::desc("Globs of weights that train whole")};
  Option<double> loraDropout{*this, "lora-dropout", llvm::cl::desc("The adapters' rate"), llvm::cl::init(0)};
  Option<double> modelDropout{*this, "model-dropout", llvm::cl::desc("The model's own rate"), llvm::cl::init(0)};
  Option<std::string> encoding{*this, "weight-type", llvm::cl::desc("How to store frozen matrices")};
  Option<bool> trains{*this, "trains", llvm::cl::desc("The plan will have a loss"), llvm::cl::init(true)};
  Option<bool> reference{*this, "reference", llvm::cl::desc("The loss will be DPO"), llvm::cl::init(false)};
};
void buildWeightsPipeline(mlir::OpPassManager &passes, const WeightsPipelineOptions &options);

/// Repeating activations costs about 1% of a step. That is too much for less than 512 MiB of 16-bit elements.
inline constexpr int64_t kFewestRepeatedElements = 1 << 28;

struct StepPipelineOptions : mlir::PassPipelineOptions<StepPipelineOptions> {
  Option<LossChoice> loss{*this, "loss", llvm::cl::desc("What to minimise"), llvm::cl::init(LossChoice::Auto),
                          lossChoices()};
  Option<bool> recompute{*this, "recompute", llvm::cl::desc("Compute activations twice"), llvm::cl::init(false)};
  Option<bool> adamw8{*this, "adamw8", llvm::cl::desc("Also add AdamW with 8-bit moments"), llvm::cl::init(false)};
  Option<bool> muon{*this, "muon", llvm::cl::desc("Also add Muon"), llvm::cl::init(false)};
  Option<bool> join{*this, "join", llvm::cl::desc("Join products that share an input"), llvm::cl::init(true)};
  Option<int64_t> lossChunk{*this, "loss-chunk", llvm::cl::desc("As chunk-loss takes its rows"), llvm::cl::init(-1)};
  Option<int64_t> fewestRepeated{*this, "fewest-repeated", llvm::cl::desc("As repeat-activations takes its elements"),
                                 llvm::cl::init(kFewestRepeatedElements)};
};
void buildStepPipeline(mlir::OpPassManager &passes, const StepPipelineOptions &options);

struct KernelsPipelineOptions : mlir::PassPipelineOptions<KernelsPipelineOptions> {
  Option<Target> target{*this, "target", llvm::cl::desc("The kind of device"), llvm::cl::init(Target::Portable),
                        targetValues()};
  Option<std::string> profile{*this, "profile", llvm::cl::desc("The GPUs whose figures the cost model uses")};
  Option<FuseMode> fuse{*this, "fuse", llvm::cl::desc("Which fusions to take"), llvm::cl::init(FuseMode::Auto),
                        fuseModeValues()};
  Option<bool> join{*this, "join", llvm::cl::desc("Join the gradients of a shared input"), llvm::cl::init(true)};
  Option<bool> int8{*this, "int8", llvm::cl::desc("Multiply weights as 8-bit integers"), llvm::cl::init(false)};
  Option<bool> explain{*this, "explain", llvm::cl::desc("Remark on each declined fusion"), llvm::cl::init(false)};
  ListOption<std::string> tuning{*this, "tune", llvm::cl::desc("KEY=VALUE overrides of the cost model's choices")};
};
void buildKernelsPipeline(mlir::OpPassManager &passes, const KernelsPipelineOptions &options);

/// Makes every pass and pipeline known by its name.
void registerPassesAndPipelines();

} // namespace hlx
