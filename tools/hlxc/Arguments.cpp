#include "tools/hlxc/Arguments.h"

#include "compiler/backend/target/Tuning.h"
#include "runtime/support/Text.h"

#include "runtime/tensor/Encodings.h"
#include "llvm/ADT/StringExtras.h"

#include <CLI/CLI.hpp>
#include <set>

namespace hlx {
namespace {

constexpr int kWrongUsage = 2;
constexpr int64_t kMaxLoraRank = 1 << 16;

constexpr const char *kExamples = R"(Examples:
  hlxc models/shakespeare-char.yaml -o plan.hlx
  hlxc model.onnx --dim batch=8 --dim sequence=128 -o plan.hlx
  hlxc SmolLM2-135M --lora 16 --dim sequence=512 -o plan.hlx
  hlxc SmolLM2-135M --weights run.safetensors --export tuned
  hlxc model.onnx --target coopmat --emit fused

MLIR's own flags work too, such as --mlir-timing and --mlir-print-ir-after-all.

Exit status: 0 on success, 1 on a refusal or failure, 2 on wrong usage.)";

/// An option whose value is one of some words, in any letter case.
template <typename T>
CLI::Option *addChoice(CLI::App &app, const char *flag, const char *help, T &value,
                       const std::vector<std::pair<const char *, T>> &choices) {
  std::string words;
  for (const auto &choice : choices)
    words += (words.empty() ? "" : "|") + std::string(choice.first);
  auto choose = [=, &value](const std::string &given) {
    auto found =
        llvm::find_if(choices, [&](const auto &choice) { return StringRef(given).equals_insensitive(choice.first); });
    if (found == choices.end())
      throw CLI::ValidationError(flag, inQuotes(given) + " is not one of " + words);
    value = found->second;
  };
  return app.add_option_function<std::string>(flag, choose, help)->type_name(words);
}

CLI::Option *addList(CLI::App &app, const char *flag, const char *type, const char *help,
                     std::vector<std::string> &values) {
  return app.add_option(flag, values, help)->type_name(type)->allow_extra_args(false);
}

std::map<std::string, int64_t> parseDimensions(ArrayRef<std::string> bindings) {
  std::map<std::string, int64_t> dimensions;
  for (StringRef binding : bindings) {
    auto [name, digits] = binding.rsplit('=');
    int64_t size = 0;
    if (name.empty() || digits.getAsInteger(10, size) || size < 0)
      throw CLI::ValidationError("--dim", inQuotes(binding) + " is not NAME=N with a whole number N");
    if (dimensions.emplace(name, size).first->second != size)
      throw CLI::ValidationError("--dim", inQuotes(name) + " is given two sizes");
  }
  return dimensions;
}

SmallVector<Target> parseTargets(ArrayRef<std::string> names) {
  SmallVector<Target> targets;
  for (StringRef name : names) {
    std::optional<Target> target = parseTarget(name.trim().lower());
    if (!target && !name.equals_insensitive("all"))
      throw CLI::ValidationError(
          "--target", inQuotes(name) + " is not one of portable|coopmat|coopmat_bf16|coopmat2|all|packed_f16");
    llvm::append_range(targets, target ? ArrayRef(*target) : ArrayRef(kDefaultTargets));
  }
  return targets;
}

std::vector<std::pair<const char *, std::string>> weightTypes() {
  std::vector<std::pair<const char *, std::string>> types;
  for (const WeightEncoding &encoding : weightEncodings())
    if (!isBlockType(encoding.storedType) || blockFormat(encoding.storedType).encode)
      types.emplace_back(encoding.name.data(), encoding.name);
  return types;
}

Optimizers parseOptimizers(ArrayRef<std::string> names) {
  Optimizers optimizers;
  for (StringRef given : names) {
    std::string name = given.trim().lower();
    if (!llvm::is_contained({"adamw", "adam", "sgd", "adamw8", "muon"}, StringRef(name)))
      throw CLI::ValidationError("--optimizer", inQuotes(given) + " is not one of adamw|adam|sgd|adamw8|muon");
    optimizers.adamw8 |= name == "adamw8";
    optimizers.muon |= name == "muon";
  }
  return optimizers;
}

class Parser {
public:
  Parser() {
    app.footer(kExamples)->get_formatter()->enable_footer_formatting(false);
    app.set_version_flag("--version", "hlxc " HLX_VERSION);
    app.add_option("MODEL", arguments.load.path, "An .onnx or .gguf file, a .yaml spec or a Hugging Face folder")
        ->required()
        ->type_name("");
    app.add_option("-o,--output", arguments.planPath, "The plan to write")->type_name("PLAN");
    addModelOptions();
    addTrainingOptions();
    addCodeOptions();
    addInspectionOptions();
    addExportOptions();
  }

  std::variant<Arguments, int> parse(int argc, char **argv) {
    try {
      app.parse(withoutMlirFlags({argv + 1, argv + argc}));
      finish();
      return arguments;
    } catch (const CLI::Success &done) {
      return app.exit(done);
    } catch (const CLI::ParseError &error) {
      llvm::errs() << "hlxc: " << printable(error.what()) << " (see hlxc --help)\n";
      return kWrongUsage;
    }
  }

private:
  /// Hands MLIR its own flags, and returns the other words, last first as CLI11 takes them.
  std::vector<std::string> withoutMlirFlags(const std::vector<std::string> &words) {
    std::vector<std::string> own, mlirFlags;
    for (const std::string &word : words)
      (word.starts_with("--mlir-") ? mlirFlags : own).push_back(word);
    arguments.hasMlirFlags = !mlirFlags.empty();
    if (arguments.hasMlirFlags && failed(parseMlirFlags(mlirFlags)))
      throw CLI::ValidationError("MLIR refuses one of " + llvm::join(mlirFlags, " ") +
                                 "; hlx-opt --help lists its flags");
    return {own.rbegin(), own.rend()};
  }

  void addModelOptions() {
    using enum StorageType;
    const std::vector<std::pair<const char *, StorageType>> types{{"f32", F32}, {"f16", F16}, {"fp8", Fp8}};
    LoadOptions &load = arguments.load;
    app.option_defaults()->group("Model");
    addList(app, "--dim", "NAME=N", "Bind a dimension, such as batch or sequence; repeatable", dimensions);
    addList(app, "--weights", "FILE", "Take weights from a checkpoint, safetensors or PEFT; repeatable",
            load.weightFiles);
    addList(app, "--labels", "NAMES", "Name the classes, and make a folder's model a classifier", load.labels)
        ->delimiter(',');
    app.add_flag("--allow-other-base", load.allowsOtherBase, "Accept adapters that were trained on other weights");
    app.add_option("--tokenizer", load.tokenizerFile, "A tokenizer.json for the plan to carry")->type_name("FILE");
    app.add_option("--chat-template", load.chatTemplate, "A Jinja file, or chatml, for the plan to carry")
        ->type_name("FILE");
    addChoice(app, "--weight-type", "How to store frozen matrices (default: as the model's files do)", load.weightType,
              weightTypes());
    CLI::Option *share = app.add_flag_callback(
        "--share-weights", [this] { arguments.sharesWeights = true; },
        "Keep frozen matrices in a file beside the plan, for later plans too");
    app.add_flag_callback(
           "--single-file", [this] { arguments.sharesWeights = false; }, "Keep all weights in the plan")
        ->excludes(share);
    addChoice(app, "--kv-cache", "How to store the KV cache (default f32)", load.generation.cache, types);
    app.add_flag("--no-generate", withoutGeneration, "Leave out the code for generating text");
  }

  void addTrainingOptions() {
    using enum plan::Loss;
    LoraOptions &lora = arguments.load.lora;
    app.option_defaults()->group("Training");
    addChoice(app, "--loss", "auto takes a scalar first output as the loss, else cross-entropy", arguments.compile.loss,
              {{"auto", std::nullopt},
               {"cross-entropy", CrossEntropy},
               {"mse", MeanSquaredError},
               {"dpo", Dpo},
               {"none", None}});
    addList(app, "--freeze", "GLOB", "Do not train these weights; repeatable", arguments.load.import.freeze);
    CLI::Option *rank = app.add_option("--lora", lora.rank, "Train low-rank adapters instead of the weights")
                            ->type_name("RANK")
                            ->check(CLI::Range(int64_t(1), kMaxLoraRank).description(""));
    app.add_option("--lora-alpha", lora.alpha, "Scale the adapters by X / RANK (default: RANK)")
        ->type_name("X")
        ->needs(rank);
    addList(app, "--lora-target", "GLOB", "The projections to adapt (default: all but the head); repeatable",
            lora.targets)
        ->delimiter(',')
        ->needs(rank);
    addList(app, "--lora-train", "GLOB", "Weights to train whole, beside the adapters; repeatable", lora.trainedWhole)
        ->delimiter(',')
        ->needs(rank);
    app.add_option("--lora-dropout", lora.dropout, "Dropout on the adapters' inputs")->type_name("P")->needs(rank);
    addList(app, "--optimizer", "LIST", "Those that hlx-run can choose from (default: all; with --lora, not muon)",
            optimizers)
        ->delimiter(',');
    app.add_flag("--recompute", arguments.compile.recompute, "Save memory by computing activations twice");
    app.add_option("--loss-chunk", arguments.compile.lossChunk, "Rows of logits that exist at a time; 0 for all")
        ->type_name("ROWS")
        ->check(CLI::Range(int64_t(0), int64_t(INT32_MAX)).description(""));
  }

  void addCodeOptions() {
    BackendOptions &backend = arguments.compile.backend;
    app.option_defaults()->group("Code");
    addList(app, "--target", "LIST",
            "Of portable, coopmat, coopmat_bf16 and coopmat2 (default: all of these), and packed_f16", targets)
        ->delimiter(',');
    addChoice(app, "--matmul", "auto takes the target's floats; int8 is faster and less exact",
              arguments.compile.int8Products, {{"auto", false}, {"int8", true}});
    addChoice(app, "--fuse", "auto follows the cost model; all takes every legal fusion", backend.fuse,
              {{"auto", FuseMode::Auto}, {"all", FuseMode::All}, {"none", FuseMode::None}});
    addList(app, "--tune", "KEY=VALUE", "Override a tile choice; repeatable", backend.tuning);
    app.add_option("--max-arena-bytes", backend.limits.maxArenaBytes, "The largest block of device memory to plan")
        ->type_name("N")
        ->check(CLI::Range(int64_t(1), INT64_MAX).description(""));
  }

  void addInspectionOptions() {
    using enum Stage;
    app.option_defaults()->group("Inspection");
    addChoice(app, "--emit", "Print a stage; needs no -o", arguments.emit,
              {{"import", Import}, {"grad", Grad}, {"fused", Fused}, {"glsl", Glsl}, {"spirv", Spirv}});
    app.add_option("--dump-dir", arguments.dumpFolder, "Write every stage, every kernel and a picture of the graph")
        ->type_name("DIR");
    app.add_flag("--explain", arguments.explain, "Print why each tensor is trained, frozen, tied or constant");
    app.add_flag("!--no-join", arguments.compile.joinsProducts, "Keep products that share an input apart");
    app.add_flag("--explain-fusion", arguments.compile.backend.explainFusion, "Say why each fusion was declined");
  }

  void addExportOptions() {
    app.option_defaults()->group("Export");
    CLI::Option *path =
        app.add_option("--export", arguments.exported.path, "Write the model back, with the trained weights")
            ->type_name("PATH");

    addChoice(app, "--export-format",
              "Add LoRA adapters into the weights (default), or write them for PEFT or llama.cpp",
              arguments.exported.format,
              {{"merged", ExportFormat::Merged}, {"peft", ExportFormat::Peft}, {"gguf-lora", ExportFormat::GgufLora}})
        ->needs(path);
    app.add_option("--shard-size", arguments.exported.shardBytes,
                   "The largest file of a folder, such as 5GB (default 50GB)")
        ->transform(CLI::AsSizeValue(true).description(""))
        ->type_name("SIZE")
        ->needs(path);
  }

  void finish() {
    for (const char *other : {"--output", "--emit", "--dump-dir", "--lora", "--explain"})
      if (app.count("--export") && app.count(other))
        throw CLI::ExcludesError("--export", other);
    bool isInference = arguments.compile.loss == plan::Loss::None;
    if (!arguments.needsEveryStage() && arguments.emit == Stage::None && arguments.exported.path.empty() &&
        !arguments.explain && !arguments.compile.backend.explainFusion)
      throw CLI::ValidationError("say what to write: -o PLAN, --emit STAGE or --export PATH");
    const LoadOptions &load = arguments.load;
    bool freezesWeights = isInference || load.lora.rank > 0 || !load.import.freeze.empty() || app.count("--export");
    if (!load.weightType.empty() && load.weightType != "f32" && !freezesWeights)
      throw CLI::ValidationError("--weight-type needs --lora, --freeze or --loss none, since trained weights stay f32");
    arguments.load.isForInference = isInference;
    arguments.load.needsReference = arguments.compile.loss == plan::Loss::Dpo;
    if (std::optional<double> alpha = arguments.load.lora.alpha; alpha && !(std::isfinite(float(*alpha)) && *alpha > 0))
      throw CLI::ValidationError("--lora-alpha", "expected a positive number");
    if (const auto &labels = arguments.load.labels;
        labels.size() == 1 || std::set(labels.begin(), labels.end()).size() != labels.size())
      throw CLI::ValidationError("--labels", "expected two or more different names, such as negative,positive");
    if (double rate = arguments.load.lora.dropout; !(rate >= 0 && rate < 1))
      throw CLI::ValidationError("--lora-dropout", "expected a rate from 0 to below 1");
    for (StringRef entry : arguments.compile.backend.tuning)
      if (Status status = checkOverride(entry); !status.ok())
        throw CLI::ValidationError("--tune", status.message());
    arguments.exported.hasWeightType = app.count("--weight-type") > 0;
    arguments.load.import.dims = parseDimensions(dimensions);
    if (!targets.empty())
      arguments.compile.targets = parseTargets(targets);
    // A printed stage shows the plain training step alone.
    if (optimizers.empty() && arguments.needsEveryStage())
      arguments.compile.optimizers = {.adamw8 = true, .muon = !app.count("--lora")};
    else
      arguments.compile.optimizers = parseOptimizers(optimizers);
    arguments.load.generation.enabled = !withoutGeneration && (arguments.needsEveryStage() || isInference);
  }

  CLI::App app{"Compiles a model into a plan that hlx-run trains or runs on a Vulkan GPU.", "hlxc"};
  Arguments arguments;
  std::vector<std::string> dimensions, targets, optimizers;
  bool withoutGeneration = false;
};

} // namespace

std::variant<Arguments, int> parseArguments(int argc, char **argv) { return Parser().parse(argc, argv); }

} // namespace hlx
