// DistilBERT: BERT without token types, with a ReLU in its head, and under other keys and names.
#include "compiler/models/families/Families.h"
#include "compiler/models/families/SharedKeys.h"

namespace hlx::transformer {

Architecture readDistilBert(const Settings &settings) {
  Architecture model = readBertLike(settings, {.width = "dim",
                                               .heads = "n_heads",
                                               .layers = "n_layers",
                                               .mlpWidth = "hidden_dim",
                                               .activation = "activation",
                                               .layerCount = 6});
  model.config.classifier->hiddenActivation = Activation::Relu;
  double rate = readDropoutRate(settings, "dropout", 0.1);
  setDropout({.embedding = rate,
              .attention = readDropoutRate(settings, "attention_dropout", 0.1),
              .feedForward = rate,
              .classifier = readDropoutRate(settings, "seq_classif_dropout", 0.2)},
             model);

  WeightNames &names = model.config.names;
  names.layers = "transformer.layer";
  names.query = "attention.q_lin";
  names.key = "attention.k_lin";
  names.value = "attention.v_lin";
  names.output = "attention.out_lin";
  names.normAfterMixer = "sa_layer_norm";
  names.mlp = {.up = "ffn.lin1", .down = "ffn.lin2"};
  names.normAfterFeedForward = "output_layer_norm";
  names.headHidden = "pre_classifier";
  model.prefixes = {{"distilbert.", ""}, {"", ""}};
  model.unusedModules = {"vocab_transform", "vocab_layer_norm", "vocab_projector"};
  return model;
}

} // namespace hlx::transformer
