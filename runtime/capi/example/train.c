/* Trains a language model's plan on the bytes of one sentence, and saves its weights.
 *
 *   cc train.c $(pkg-config --cflags --libs hlx) -o train
 *   ./train plan.hlx weights.safetensors */
#include <hlx.h>

#include <stdio.h>
#include <stdlib.h>

static void check(hlx_status status) {
  if (status != HLX_OK) {
    fprintf(stderr, "error: %s\n", hlx_last_error());
    exit(1);
  }
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s PLAN WEIGHTS\n", argv[0]);
    return 2;
  }
  hlx_plan *plan;
  hlx_session *session;
  hlx_tensor_info input;
  check(hlx_plan_open(argv[1], &plan));
  check(hlx_plan_find_tensor(plan, HLX_INPUT, "input_ids", &input));
  check(hlx_session_open(plan, NULL, &session));
  printf("%s, target %s\n", hlx_session_device_name(session), hlx_session_target(session));

  /* Each token's label is the token after it. */
  static const char sentence[] = "The quick brown fox jumps over the lazy dog. ";
  size_t count = input.element_count;
  unsigned char *tokens = malloc(count + 1);
  if (!tokens)
    return 1;
  for (int step = 1; step <= 30; ++step) {
    for (size_t i = 0; i <= count; ++i)
      tokens[i] = (unsigned char)sentence[(i + (size_t)step) % (sizeof sentence - 1)];
    check(hlx_session_set(session, HLX_INPUT, "input_ids", HLX_U8, tokens, count));
    check(hlx_session_set(session, HLX_INPUT, "labels", HLX_U8, tokens + 1, count));
    float loss;
    check(hlx_session_train_step(session, 3e-3f, &loss));
    printf("step %d loss %.4f\n", step, loss);
  }
  free(tokens);

  check(hlx_session_save_weights(session, argv[2]));
  hlx_session_close(session);
  hlx_plan_close(plan);
  return 0;
}
