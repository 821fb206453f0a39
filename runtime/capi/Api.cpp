#include "runtime/capi/hlx.h"

#include "runtime/executor/Encoding.h"
#include "runtime/executor/Overflow.h"
#include "runtime/generate/Generator.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "runtime/text/Tokenizer.h"
#include "runtime/train/Trainer.h"

#include <cmath>
#include <cstring>

using namespace hlx;
using plan::Role;

struct hlx_plan {
  std::shared_ptr<const PlanFile> file;
};

struct hlx_session {
  Session session;
  train::Trainer trainer;
  Generator generator;
};

namespace {

static_assert(HLX_F8_E4M3 == int(ElementType::F8_E4M3) && HLX_U64 == int(ElementType::U64) &&
              HLX_BOOL == int(ElementType::Bool));
static_assert(HLX_GRADIENT == int(Role::Gradient) && HLX_STATE == int(Role::MAX));

/// A fixed buffer, so that reporting a lack of memory needs none.
thread_local char lastError[2048];

hlx_status fail(hlx_status status, const char *message) noexcept {
  std::snprintf(lastError, sizeof lastError, "%s", message);
  return status;
}

struct InvalidArgument {
  std::string message;
};

/// Runs a body that returns a Status, and lets no exception out.
template <typename Body>
hlx_status guarded(Body body) noexcept {
  try {
    Status status = body();
    return status.ok() ? HLX_OK : fail(HLX_FAILED, status.message().c_str());
  } catch (const InvalidArgument &error) {
    return fail(HLX_INVALID_ARGUMENT, error.message.c_str());
  } catch (const std::bad_alloc &) {
    return fail(HLX_OUT_OF_HOST_MEMORY, "out of host memory");
  } catch (const std::exception &error) {
    return fail(HLX_FAILED, error.what());
  } catch (...) {
    return fail(HLX_FAILED, "the Vulkan driver threw an exception");
  }
}

template <typename T>
T *required(T *pointer, const char *name) {
  if (!pointer)
    throw InvalidArgument{joined("the argument `", name, "` is null")};
  return pointer;
}

template <typename Enum>
Enum checkedEnum(int32_t value, const char *name) {
  if (value < 0 || value > int32_t(Enum::MAX))
    throw InvalidArgument{joined(value, " is not a ", name)};
  return Enum(value);
}

Result<const plan::Tensor *> findTensor(const PlanFile &plan, hlx_role role, const char *name) {
  return requireTensor(plan, checkedEnum<Role>(role, "role"), required(name, "name"));
}

/// The size in bytes of the caller's copy of a tensor.
size_t checkedBufferBytes(const plan::Tensor &tensor, ElementType type, const void *data, size_t count) {
  if (auto expected = size_t(elementCount(shapeOf(tensor))); count != expected)
    throw InvalidArgument{joined(describeTensor(tensor), " has ", expected, " elements, not ", count)};
  if (count)
    required(data, "data");
  return count * elementBytes(type);
}

hlx_tensor_info infoOf(const plan::Tensor &tensor) {
  // A quantised weight is read and written as floats.
  ElementType type = isBlockType(tensor.type()) ? ElementType::F32 : tensor.type();
  return {tensor.name()->c_str(), hlx_role(tensor.role()), hlx_type(type),
          tensor.shape()->size(), tensor.shape()->data(),  size_t(elementCount(shapeOf(tensor)))};
}

/// Completes the options of a program that was built against an earlier, shorter struct.
hlx_session_options completeOptions(const hlx_session_options *given) {
  hlx_session_options options = HLX_SESSION_OPTIONS_INIT;
  if (!given)
    return options;
  if (given->struct_size != sizeof options && given->struct_size != offsetof(hlx_session_options, generates))
    throw InvalidArgument{"the options are from a newer HLX, or do not start from HLX_SESSION_OPTIONS_INIT"};
  std::memcpy(&options, given, given->struct_size);
  return options;
}

Result<SessionOptions> convertOptions(const PlanFile &plan, const hlx_session_options &given) {
  if (given.device < -1)
    throw InvalidArgument{joined(given.device, " is not a device")};
  SessionOptions options{.target = given.target ? given.target : "", .seed = given.seed};
  if (given.device >= 0)
    options.device = given.device;
  for (size_t index = 0; index < given.entry_count; ++index)
    options.entries.emplace_back(required(required(given.entries, "entries")[index], "entries[i]"));
  for (const char *entry : {step::kForwardEntry, step::kEvaluateEntry, step::kGradientsEntry, step::kUpdateEntry})
    if (given.entry_count == 0 && !given.generates && plan.hasEntry(entry))
      options.entries.emplace_back(entry);
  if (given.generates) {
    HLX_ASSIGN(std::vector<std::string> entries, generate::allEntries(plan));
    options.entries.insert(options.entries.end(), entries.begin(), entries.end());
  }
  return options;
}

GenerationRequest convertOptions(const PlanFile &plan, const hlx_generate_options &given) {
  if (given.struct_size != sizeof given)
    throw InvalidArgument{"the options are from a newer HLX, or do not start from HLX_GENERATE_OPTIONS_INIT"};
  GenerationRequest request{.temperature = given.temperature,
                            .topK = given.top_k,
                            .topP = given.top_p,
                            .minP = given.min_p,
                            .repetitionPenalty = given.repetition_penalty,
                            .presencePenalty = given.presence_penalty,
                            .frequencyPenalty = given.frequency_penalty,
                            .seed = given.seed};
  const plan::Tokenizer *stored = plan.table().tokenizer();
  if (given.end_tokens)
    request.endTokens.assign(given.end_tokens, given.end_tokens + given.end_token_count);
  else if (!stored)
    request.endTokens = {kEndToken};
  else if (stored->end_tokens())
    request.endTokens.assign(stored->end_tokens()->begin(), stored->end_tokens()->end());
  return request;
}

} // namespace

const char *hlx_last_error() { return lastError; }
const char *hlx_version() { return HLX_VERSION; }

hlx_status hlx_device_count(size_t *count) {
  return guarded([&]() -> Status {
    *required(count, "count") = 0;
    HLX_ASSIGN(std::vector<DeviceInfo> devices, listDevices());
    *count = devices.size();
    return {};
  });
}

hlx_status hlx_device_name(size_t index, const char **name) {
  return guarded([&]() -> Status {
    thread_local std::string lastName;
    HLX_ASSIGN(std::vector<DeviceInfo> devices, listDevices());
    if (index >= devices.size())
      throw InvalidArgument{joined("there is no device ", index)};
    lastName = devices[index].name;
    *required(name, "name") = lastName.c_str();
    return {};
  });
}

hlx_status hlx_plan_open(const char *path, hlx_plan **plan) {
  return guarded([&]() -> Status {
    *required(plan, "plan") = nullptr;
    HLX_ASSIGN(auto file, PlanFile::open(required(path, "path")));
    *plan = new hlx_plan{std::move(file)};
    return {};
  });
}

void hlx_plan_close(hlx_plan *plan) { delete plan; }

hlx_status hlx_plan_tensor_count(const hlx_plan *plan, size_t *count) {
  return guarded([&] {
    *required(count, "count") = required(plan, "plan")->file->table().tensors()->size();
    return Status();
  });
}

hlx_status hlx_plan_tensor_at(const hlx_plan *plan, size_t index, hlx_tensor_info *info) {
  return guarded([&] {
    const auto &tensors = *required(plan, "plan")->file->table().tensors();
    if (index >= tensors.size())
      throw InvalidArgument{joined("there is no tensor ", index)};
    *required(info, "info") = infoOf(*tensors[index]);
    return Status();
  });
}

hlx_status hlx_plan_find_tensor(const hlx_plan *plan, hlx_role role, const char *name, hlx_tensor_info *info) {
  return guarded([&]() -> Status {
    HLX_ASSIGN(const plan::Tensor *tensor, findTensor(*required(plan, "plan")->file, role, name));
    *required(info, "info") = infoOf(*tensor);
    return {};
  });
}

hlx_status hlx_plan_has_entry(const hlx_plan *plan, const char *entry, int *found) {
  return guarded([&] {
    *required(found, "found") = required(plan, "plan")->file->hasEntry(required(entry, "entry"));
    return Status();
  });
}

hlx_status hlx_session_open(const hlx_plan *plan, const hlx_session_options *options, hlx_session **session) {
  return guarded([&]() -> Status {
    *required(session, "session") = nullptr;
    HLX_ASSIGN(SessionOptions converted, convertOptions(*required(plan, "plan")->file, completeOptions(options)));
    HLX_ASSIGN(Session opened, Session::open(plan->file, converted));
    train::Recipe recipe = train::Recipe::defaultsOf(plan->file->table().training());
    recipe.seed = converted.seed;
    HLX_ASSIGN(train::Trainer trainer, train::Trainer::create(opened, std::move(recipe)));
    *session = new hlx_session{opened, std::move(trainer), Generator(opened)};
    return {};
  });
}

void hlx_session_close(hlx_session *session) { delete session; }

const char *hlx_session_device_name(const hlx_session *session) {
  return session ? session->session.device().name.c_str() : "";
}

const char *hlx_session_target(const hlx_session *session) {
  return session ? session->session.program().target()->c_str() : "";
}

hlx_status hlx_session_set(hlx_session *session, hlx_role role, const char *name, hlx_type type, const void *data,
                           size_t count) {
  return guarded([&]() -> Status {
    HLX_ASSIGN(const plan::Tensor *tensor, findTensor(required(session, "session")->session.plan(), role, name));
    HostTensor value{checkedEnum<ElementType>(type, "type"), shapeOf(*tensor)};
    value.data = SharedBytes::copyOf(data, checkedBufferBytes(*tensor, value.type, data, count));
    return role == HLX_INPUT ? session->trainer.setInput(name, value)
                             : session->session.set(tensor->role(), name, value);
  });
}

hlx_status hlx_session_get(hlx_session *session, hlx_role role, const char *name, hlx_type type, void *data,
                           size_t count) {
  return guarded([&]() -> Status {
    HLX_ASSIGN(const plan::Tensor *tensor, findTensor(required(session, "session")->session.plan(), role, name));
    auto wanted = checkedEnum<ElementType>(type, "type");
    checkedBufferBytes(*tensor, wanted, data, count);
    HLX_ASSIGN(HostTensor value, session->session.get(tensor->role(), name));
    HLX_TRY(convertElements(value.type, value.data.bytes, wanted, static_cast<std::byte *>(data)));
    return checkOverflow(session->session, *tensor, value);
  });
}

hlx_status hlx_session_run(hlx_session *session, const char *entry) {
  return guarded([&] { return required(session, "session")->session.run(required(entry, "entry")); });
}

hlx_status hlx_session_train_step(hlx_session *session, float learning_rate, float *loss) {
  return guarded([&]() -> Status {
    if (!std::isfinite(learning_rate) || learning_rate < 0)
      throw InvalidArgument{joined(learning_rate, " is not a learning rate")};
    HLX_ASSIGN(train::StepResult result, required(session, "session")->trainer.trainStep(learning_rate));
    if (loss)
      *loss = static_cast<float>(result.scores.loss);
    return {};
  });
}

hlx_status hlx_session_configure(hlx_session *session, const char *name, const char *value) {
  return guarded([&]() -> Status {
    train::Recipe recipe = required(session, "session")->trainer.recipe;
    if (Status status = recipe.setStepFlag(required(name, "name"), required(value, "value")); !status.ok())
      throw InvalidArgument{status.message()};
    HLX_TRY(recipe.checkOptimizer(session->session.plan()));
    session->trainer.recipe = std::move(recipe);
    return {};
  });
}

hlx_status hlx_session_learning_rate(const hlx_session *session, float *learning_rate) {
  return guarded([&] {
    *required(learning_rate, "learning_rate") =
        static_cast<float>(required(session, "session")->trainer.recipe.learningRate);
    return Status();
  });
}

hlx_status hlx_session_generate(hlx_session *session, const int32_t *prompt, size_t prompt_count,
                                const hlx_generate_options *options, int32_t *tokens, size_t capacity, size_t *count) {
  return guarded([&]() -> Status {
    *required(count, "count") = 0;
    required(tokens, "tokens");
    const hlx_generate_options defaults = HLX_GENERATE_OPTIONS_INIT, &given = options ? *options : defaults;
    GenerationRequest request = convertOptions(required(session, "session")->session.plan(), given);
    request.prompt.assign(required(prompt, "prompt"), prompt + prompt_count);
    request.maxTokens = static_cast<int64_t>(std::min<size_t>(capacity, INT32_MAX));
    if (Status status = request.checkSampling(); !status.ok())
      throw InvalidArgument{status.message()};
    auto onToken = [&](int32_t token) {
      tokens[(*count)++] = token;
      return Result(given.on_token && given.on_token(token, given.context) ? AfterToken::Stop : AfterToken::Continue);
    };
    return session->generator.generate(request, onToken).status();
  });
}

hlx_status hlx_session_load_weights(hlx_session *session, const char *path) {
  return guarded([&] { return required(session, "session")->session.loadWeights(required(path, "path")); });
}

hlx_status hlx_session_save_weights(hlx_session *session, const char *path) {
  return guarded([&] { return required(session, "session")->session.saveWeights(required(path, "path")); });
}
