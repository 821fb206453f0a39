#include "runtime/capi/hlx.h"

#include "runtime/executor/Batch.h"
#include "runtime/executor/Encoding.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

#include <cmath>

using namespace hlx;
using plan::Role;

struct hlx_plan {
  std::shared_ptr<const PlanFile> file;
};

struct hlx_session {
  Session session;
  uint64_t seed;
  /// Holds the labels that were last set, since the loss is a mean over those that are not ignored.
  Batch batch = {};
  int32_t trainedSteps = 0;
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
  return {tensor.name()->c_str(), hlx_role(tensor.role()), hlx_type(tensor.type()),
          tensor.shape()->size(), tensor.shape()->data(),  size_t(elementCount(shapeOf(tensor)))};
}

SessionOptions convertOptions(const PlanFile &plan, const hlx_session_options &given) {
  if (given.struct_size != sizeof given)
    throw InvalidArgument{"the options are from a newer HLX, or do not start from HLX_SESSION_OPTIONS_INIT"};
  if (given.device < -1)
    throw InvalidArgument{joined(given.device, " is not a device")};
  SessionOptions options{.target = given.target ? given.target : "", .seed = given.seed};
  if (given.device >= 0)
    options.device = given.device;
  for (size_t index = 0; index < given.entry_count; ++index)
    options.entries.emplace_back(required(required(given.entries, "entries")[index], "entries[i]"));
  for (const char *entry : {step::kForwardEntry, step::kEvaluateEntry, step::kGradientsEntry, step::kUpdateEntry})
    if (given.entry_count == 0 && plan.hasEntry(entry))
      options.entries.emplace_back(entry);
  return options;
}

Result<float> computeGradients(hlx_session &state, std::span<const float> settings) {
  Session &session = state.session;
  HLX_TRY(session.set(Role::Input, step::kSettings, HostTensor::fromFloats({step::SettingCount}, settings)));
  std::array<int32_t, step::RandomKeySlotCount> key = {};
  key[step::Seed] = step::foldSeed(state.seed);
  key[step::Step] = state.trainedSteps;
  if (session.plan().findTensor(Role::Input, step::kRandomKey))
    HLX_TRY(session.set(Role::Input, step::kRandomKey, HostTensor::fromInts({step::RandomKeySlotCount}, key)));
  HLX_TRY(session.run(step::kGradientsEntry));
  HLX_ASSIGN(HostTensor loss, session.get(Role::Output, step::kLoss));
  return float(loss.at(0));
}

Result<float> trainStep(hlx_session &state, float learningRate) {
  const PlanFile &plan = state.session.plan();
  if (!plan.hasEntry(step::kUpdateEntry))
    return Status::error(inQuotes(plan.name()), " has no loss, so it cannot train; compile it with --loss");
  if (plan.findTensor(Role::Input, step::kLabels) && state.batch.inputs.empty())
    return Status::error("set the input 'labels' before a training step");
  std::vector<float> settings = state.batch.settings(plan, std::nullopt).toFloats();
  settings[step::LearningRate] = learningRate;
  Result<float> loss = computeGradients(state, settings);
  // Only training steps drop out.
  settings[step::DropoutRate] = 0;
  HLX_TRY(state.session.set(Role::Input, step::kSettings, HostTensor::fromFloats({step::SettingCount}, settings)));
  HLX_TRY(loss.status());
  if (!std::isfinite(*loss))
    return Status::error("the loss is ", *loss, " after ", state.trainedSteps, " steps; the weights are unchanged");
  HLX_TRY(state.session.run(step::kUpdateEntry));
  ++state.trainedSteps;
  return loss;
}

/// Lets "evaluate" and "gradients" give the mean loss of the labels, without the caller touching `$settings`.
Status noteLabels(hlx_session &state, const HostTensor &labels) {
  const PlanFile &plan = state.session.plan();
  state.batch.inputs[step::kLabels] = labels;
  if (!plan.findTensor(Role::Input, step::kSettings))
    return {};
  return state.session.set(Role::Input, step::kSettings, state.batch.settings(plan, 0));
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

hlx_status hlx_session_open(const hlx_plan *plan, const hlx_session_options *options, hlx_session **session) {
  return guarded([&]() -> Status {
    *required(session, "session") = nullptr;
    const hlx_session_options defaults = HLX_SESSION_OPTIONS_INIT;
    SessionOptions converted = convertOptions(*required(plan, "plan")->file, options ? *options : defaults);
    HLX_ASSIGN(Session opened, Session::open(plan->file, converted));
    if (plan->file->findTensor(Role::Input, step::kSettings))
      HLX_TRY(opened.set(Role::Input, step::kSettings, Batch().settings(*plan->file, 0)));
    *session = new hlx_session{std::move(opened), converted.seed};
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
    HLX_TRY(session->session.set(tensor->role(), name, value));
    return role == HLX_INPUT && nameOf(*tensor) == step::kLabels ? noteLabels(*session, value) : Status();
  });
}

hlx_status hlx_session_get(hlx_session *session, hlx_role role, const char *name, hlx_type type, void *data,
                           size_t count) {
  return guarded([&]() -> Status {
    HLX_ASSIGN(const plan::Tensor *tensor, findTensor(required(session, "session")->session.plan(), role, name));
    auto wanted = checkedEnum<ElementType>(type, "type");
    checkedBufferBytes(*tensor, wanted, data, count);
    HLX_ASSIGN(HostTensor value, session->session.get(tensor->role(), name));
    return convertElements(value.type, value.data.bytes, wanted, static_cast<std::byte *>(data));
  });
}

hlx_status hlx_session_run(hlx_session *session, const char *entry) {
  return guarded([&] { return required(session, "session")->session.run(required(entry, "entry")); });
}

hlx_status hlx_session_train_step(hlx_session *session, float learning_rate, float *loss) {
  return guarded([&]() -> Status {
    if (!std::isfinite(learning_rate) || learning_rate < 0)
      throw InvalidArgument{joined(learning_rate, " is not a learning rate")};
    HLX_ASSIGN(float value, trainStep(*required(session, "session"), learning_rate));
    if (loss)
      *loss = value;
    return {};
  });
}

hlx_status hlx_session_load_weights(hlx_session *session, const char *path) {
  return guarded([&] { return required(session, "session")->session.loadWeights(required(path, "path")); });
}

hlx_status hlx_session_save_weights(hlx_session *session, const char *path) {
  return guarded([&] { return required(session, "session")->session.saveWeights(required(path, "path")); });
}
