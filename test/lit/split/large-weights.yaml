# RUN: hlxc %s --dim batch=1 --dim sequence=2048 --lora 4 --weight-type q4_0 --no-generate --target coopmat \
# RUN:   --tune decoded_bytes=2097152 --emit fused | FileCheck %s

# The head's copy would take 4 MiB. Its second half waits for the product with the first, and both write the logits in place.
# CHECK-LABEL: hlx.entry @gradients
# CHECK:       %[[FIRST:.*]] = hlx.kernel matmul "grouped_matmul" {{.*}} tensor<4096x256xf16>{{.*}} -> tensor<512x4096xf16>
# CHECK:       hlx.kernel map "dequantize" (%{{.*}}, %[[FIRST]]) {{.*}} -> tensor<4096x256xf16>
# CHECK:       {{^    }}%{{[0-9]+}} = hlx.concat %[[FIRST]], {{.*}} -> tensor<512x8192xf16>

# A key head is shared by eight query heads, which leaves too few workgroups, so its gradient is summed in parts.
# CHECK:       hlx.attention_grad {{.*}} -> (tensor<1x2048x8x32xf16>, tensor<1x2048x8x32xf16>, tensor<1x2048x8x32xf16>)
{layers: 1, width: 256, vocabulary: 8192, attention: {heads: 8, kv_heads: 1}}
