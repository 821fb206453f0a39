# RUN: hlxc %s --lora 4 --dim batch=1 --dim sequence=4096 --recompute --no-generate --target coopmat2 --emit fused \
# RUN:   | sed '/hlx.entry @gradients/,/hlx.entry @update/!d' | FileCheck %s

# A layer that is computed again copies its weights into fragments again, so that no copy lives through the step.
# So the four joint projections have more than four copies.
# CHECK-COUNT-5: hlx.to_fragments {{.*}} -> tensor<512x1536xbf16, "rhs_fragments">
{layers: 4, width: 512, vocabulary: 260, attention: {heads: 4}}
