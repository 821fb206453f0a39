/* The HLX executor: runs plans from hlxc on a Vulkan device. docs/c-api.md is the guide.
 *
 * No function exits or throws. One that fails returns a status other than HLX_OK, and hlx_last_error() says why.
 * Plans may be shared between threads; a session belongs to one thread at a time. Strings are UTF-8. */
#ifndef HLX_H
#define HLX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define HLX_API __attribute__((visibility("default")))
#else
#define HLX_API
#endif

typedef int32_t hlx_status;
enum {
  HLX_OK = 0,
  /* A file, a value or the device was at fault. */
  HLX_FAILED = 1,
  /* A null pointer, an unknown constant, or a count that does not match the tensor. */
  HLX_INVALID_ARGUMENT = 2,
  HLX_OUT_OF_HOST_MEMORY = 3
};

typedef int32_t hlx_type;
enum {
  HLX_F32,
  HLX_F16,
  HLX_BF16,
  HLX_F64,
  HLX_F8_E4M3,
  HLX_I64,
  HLX_I32,
  HLX_I16,
  HLX_I8,
  HLX_U64,
  HLX_U32,
  HLX_U16,
  HLX_U8,
  /* One byte for each element. */
  HLX_BOOL
};

/* A tensor is known by its role and its name together. */
typedef int32_t hlx_role;
enum {
  HLX_INPUT,
  HLX_OUTPUT,
  /* A trainable weight. */
  HLX_PARAMETER,
  HLX_FROZEN,
  HLX_CONSTANT,
  /* "grad.<parameter>", multiplied by the loss scale. */
  HLX_GRADIENT,
  HLX_OPTIMIZER,
  HLX_STATE
};

/* The message of this thread's last failure. It lasts until the next one. */
HLX_API const char *hlx_last_error(void);
HLX_API const char *hlx_version(void);

HLX_API hlx_status hlx_device_count(size_t *count);
/* The name lasts until this thread asks for another. */
HLX_API hlx_status hlx_device_name(size_t index, const char **name);

typedef struct hlx_plan hlx_plan;

/* Its pointers last as long as the plan. */
typedef struct hlx_tensor_info {
  const char *name;
  hlx_role role;
  hlx_type type;
  size_t rank;
  const int64_t *shape;
  size_t element_count;
} hlx_tensor_info;

/* Maps and verifies a plan file. */
HLX_API hlx_status hlx_plan_open(const char *path, hlx_plan **plan);
/* Sessions of the plan stay valid. Null is allowed. */
HLX_API void hlx_plan_close(hlx_plan *plan);
HLX_API hlx_status hlx_plan_tensor_count(const hlx_plan *plan, size_t *count);
HLX_API hlx_status hlx_plan_tensor_at(const hlx_plan *plan, size_t index, hlx_tensor_info *info);
HLX_API hlx_status hlx_plan_find_tensor(const hlx_plan *plan, hlx_role role, const char *name, hlx_tensor_info *info);

/* Sets `found` to 1 or 0. A plan with a loss has "evaluate", and one that generates has "sample_few". */
HLX_API hlx_status hlx_plan_has_entry(const hlx_plan *plan, const char *entry, int *found);

typedef struct hlx_session hlx_session;

/* Start from HLX_SESSION_OPTIONS_INIT. Later releases only append fields. */
typedef struct hlx_session_options {
  size_t struct_size;
  /* A device's index, or -1 for a GPU of the best kind. */
  int32_t device;
  /* Null for the fastest that the device can run. */
  const char *target;
  /* For the weights that the plan does not store, and for dropout. */
  uint64_t seed;
  /* The entry points that will run; only their memory is allocated. With none: "forward", and if the plan has a loss
   * also "evaluate", "gradients" and "update". */
  const char *const *entries;
  size_t entry_count;
  /* Not zero: hlx_session_generate will be called. If `entries` names none, the session is for that alone. */
  int64_t generates;
} hlx_session_options;

/* clang-format off */
#define HLX_SESSION_OPTIONS_INIT {sizeof(hlx_session_options), -1, NULL, 0, NULL, 0, 0}
/* clang-format on */

/* Loads a plan on a device. `options` may be null. */
HLX_API hlx_status hlx_session_open(const hlx_plan *plan, const hlx_session_options *options, hlx_session **session);
/* Null is allowed. */
HLX_API void hlx_session_close(hlx_session *session);
/* Both last as long as the session. They are empty for a null session. */
HLX_API const char *hlx_session_device_name(const hlx_session *session);
HLX_API const char *hlx_session_target(const hlx_session *session);

/* Both copy a whole tensor of `count` elements, row-major, and convert between `type` and the tensor's own. Getting
 * a loss that is not finite, or an output that overflowed f16, copies it and fails. */
HLX_API hlx_status hlx_session_set(hlx_session *session, hlx_role role, const char *name, hlx_type type,
                                   const void *data, size_t count);
HLX_API hlx_status hlx_session_get(hlx_session *session, hlx_role role, const char *name, hlx_type type, void *data,
                                   size_t count);

/* Runs an entry point, and returns when it is done. */
HLX_API hlx_status hlx_session_run(hlx_session *session, const char *entry);
/* Runs "gradients" and "update" on the inputs that were set, with the plan's optimizer and dropout. `loss` may be
 * null. A loss that is not finite is a failure, and leaves the weights as they were. */
HLX_API hlx_status hlx_session_train_step(hlx_session *session, float learning_rate, float *loss);

/* Changes how the next steps train. `name` and `value` are those of a flag of `hlx-run --train`, without the dashes:
 * "optimizer", "lr", "beta1", "beta2", "epsilon", "momentum", "weight-decay", "clip", "dropout" or "dpo-beta". The
 * session's entries must include "update_adamw8" or "update_muon" for those optimizers. */
HLX_API hlx_status hlx_session_configure(hlx_session *session, const char *name, const char *value);
/* The plan's learning rate, or the one that was configured. */
HLX_API hlx_status hlx_session_learning_rate(const hlx_session *session, float *learning_rate);

/* Start from HLX_GENERATE_OPTIONS_INIT. Later releases only append fields. */
typedef struct hlx_generate_options {
  size_t struct_size;
  /* Divides the logits. Zero always takes the likeliest token. */
  double temperature;
  /* Zero is no limit. */
  int64_t top_k;
  double top_p;
  /* As the flags of `hlx-run --generate` with these names. */
  double min_p;
  double repetition_penalty;
  double presence_penalty;
  double frequency_penalty;
  uint64_t seed;
  /* The tokens that end the text. With a null pointer, those that the plan has from the model's configuration. */
  const int32_t *end_tokens;
  size_t end_token_count;
  /* If not null, gets each token as soon as it is drawn. A result other than zero ends the text after that token. */
  int (*on_token)(int32_t token, void *context);
  void *context;
} hlx_generate_options;

/* clang-format off */
#define HLX_GENERATE_OPTIONS_INIT {sizeof(hlx_generate_options), 0.8, 0, 1.0, 0.0, 1.0, 0.0, 0.0, 0, NULL, 0, NULL, NULL}
/* clang-format on */

/* Continues `prompt` with up to `capacity` tokens, without the end token, and sets `count` to their number, also on a
 * failure. `options` may be null. Logits that are not finite are a failure. */
HLX_API hlx_status hlx_session_generate(hlx_session *session, const int32_t *prompt, size_t prompt_count,
                                        const hlx_generate_options *options, int32_t *tokens, size_t capacity,
                                        size_t *count);

/* Both use safetensors files, as `hlx-run --weights` does. A checkpoint that was trained on another base model is
 * refused. A file is written whole or not at all. */
HLX_API hlx_status hlx_session_load_weights(hlx_session *session, const char *path);
HLX_API hlx_status hlx_session_save_weights(hlx_session *session, const char *path);

#ifdef __cplusplus
}
#endif

#endif
