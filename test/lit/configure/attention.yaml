# RUN: hlxc %s --dim batch=2 --dim sequence=128 --target portable,coopmat2 --emit fused | FileCheck %s
# RUN: hlxc %s --dim batch=2 --dim sequence=4096 --target coopmat2 --emit fused | FileCheck %s --check-prefix=LONG
# RUN: hlxc %s --loss none --target portable --emit fused | FileCheck %s --check-prefix=DECODE

# CHECK-LABEL: // target coopmat2
# CHECK:       "attention" {{.*}} #hlx_config.attention<engine = subgroup_matrices, own = 64, other = 32
# The queries' gradient is a product with that of the scores.
# CHECK:       "attention_grad" {{.*}} [#hlx_config.attention<engine = subgroup_matrices{{.*}}, #hlx_config.matmul<
# CHECK-LABEL: // target portable
# CHECK:       "attention" {{.*}} #hlx_config.attention<engine = registers, own = 32, other = 16
# CHECK:       "attention_grad" {{.*}} [#hlx_config.attention<engine = registers{{.*}}, #hlx_config.attention<
# Long rows compute the scores again, and take larger tiles.
# LONG:        "attention" {{.*}} #hlx_config.attention<engine = subgroup_matrices, own = 128, other = 64
# LONG:        "attention_grad+column_sum" {{.*}} [#hlx_config.attention<{{.*}}, #hlx_config.attention<engine = subgroup_matrices, own = 128, other = 16
# DECODE-LABEL: hlx.entry @decode
# DECODE:       "attention" {{.*}} #hlx_config.decoding<threads = 128, keys_per_part = 64>
{layers: 1, width: 64, vocabulary: 260, attention: {heads: 4, head_size: 128}, mlp: {activation: gelu}}
