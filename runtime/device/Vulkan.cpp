#include "runtime/device/Vulkan.h"

#include "runtime/support/System.h"

#include <memory>
#include <mutex>

namespace hlx {
namespace {

constexpr const char *kValidationLayer = "VK_LAYER_KHRONOS_validation";

Status noDevice(std::string_view cause) {
  return Status::error("no Vulkan device: ", cause,
                       ". Install the Vulkan loader (libvulkan1 on Debian and Ubuntu, vulkan-loader on Fedora) and "
                       "your GPU's driver: mesa-vulkan-drivers for AMD, Intel or the CPU, or NVIDIA's own");
}

Result<PFN_vkGetInstanceProcAddr> openLoader() {
  // The system's loader knows the system's drivers best. The one from HLX's archive stands in for it.
  Result<SharedLibrary> library = SharedLibrary::open(vulkanLoaderName());
  if (!library.ok())
    library = SharedLibrary::open(joined(binaryFolder(), "/../lib/hlx/", vulkanLoaderName()));
  auto entry = library.ok() ? library->find<PFN_vkGetInstanceProcAddr>("vkGetInstanceProcAddr") : nullptr;
  if (!entry)
    return noDevice(joined(vulkanLoaderName(), " cannot be loaded"));
  return entry;
}

VKAPI_ATTR VkBool32 VKAPI_CALL onValidationMessage(VkDebugUtilsMessageSeverityFlagBitsEXT,
                                                   VkDebugUtilsMessageTypeFlagsEXT,
                                                   const VkDebugUtilsMessengerCallbackDataEXT *message,
                                                   void *instance) {
  std::fprintf(stderr, "Vulkan validation: %s\n", message->pMessage);
  ++static_cast<Instance *>(instance)->validationMessages;
  return VK_FALSE;
}

Status listenToValidation(Instance &instance) {
  VkDebugUtilsMessengerCreateInfoEXT info{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
                                          .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                                                             VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
                                          .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                                                         VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
                                          .pfnUserCallback = onValidationMessage,
                                          .pUserData = &instance};
  VkDebugUtilsMessengerEXT messenger;
  return check(instance.vk.CreateDebugUtilsMessengerEXT(instance.handle, &info, nullptr, &messenger),
               "listen to the validation layer");
}

Result<VkInstance> createHandle(PFN_vkGetInstanceProcAddr find, bool validate) {
  auto listExtensions = PFN_vkEnumerateInstanceExtensionProperties(find({}, "vkEnumerateInstanceExtensionProperties"));
  VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "HLX", .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  std::vector<const char *> extensions;
  // The loader hides layered drivers such as MoltenVK without this.
  for (const auto &extension : enumerate(VkExtensionProperties(), [&](auto... to) { listExtensions(nullptr, to...); }))
    if (extension.extensionName == std::string_view(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
      extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
      info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    }

  VkBool32 on = VK_TRUE;
  VkLayerSettingEXT checkCopies{kValidationLayer, "validate_sync", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &on};
  VkLayerSettingsCreateInfoEXT settings{VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT, nullptr, 1, &checkCopies};
  if (validate) {
    extensions.insert(extensions.end(), {VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_LAYER_SETTINGS_EXTENSION_NAME});
    info.pNext = &settings;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &kValidationLayer;
  }
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();

  VkInstance handle;
  VkResult result = PFN_vkCreateInstance(find({}, "vkCreateInstance"))(&info, nullptr, &handle);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    return noDevice("the loader found no driver");
  if (result == VK_ERROR_LAYER_NOT_PRESENT)
    return Status::error("HLX_VALIDATE asks for ", kValidationLayer, ", which is not installed");
  HLX_TRY(check(result, "start Vulkan"));
  return handle;
}

Result<std::unique_ptr<Instance>> createInstance(bool validate) {
  HLX_ASSIGN(PFN_vkGetInstanceProcAddr find, openLoader());
  auto instance = std::make_unique<Instance>();
  HLX_ASSIGN(instance->handle, createHandle(find, validate));
#define HLX_LOAD(name) instance->vk.name = PFN_vk##name(find(instance->handle, "vk" #name));
  HLX_INSTANCE_FUNCTIONS(HLX_LOAD)
#undef HLX_LOAD
  instance->physicalDevices = enumerate(
      VkPhysicalDevice(), [&](auto... to) { instance->vk.EnumeratePhysicalDevices(instance->handle, to...); });
  if (instance->physicalDevices.empty()) {
    PFN_vkDestroyInstance(find(instance->handle, "vkDestroyInstance"))(instance->handle, nullptr);
    return noDevice("the installed drivers found no hardware");
  }
  if (validate)
    HLX_TRY(listenToValidation(*instance));
  return instance;
}

} // namespace

Status check(VkResult result, std::string_view action) {
  switch (result) {
  case VK_SUCCESS:
    return {};
  case VK_ERROR_DEVICE_LOST:
    return Status::error("the device was lost: its driver was reset, or a watchdog stopped a long kernel. Files "
                         "already written are intact. A smaller batch or `--target portable` may avoid it");
  case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    return Status::error("cannot ", action, ": out of device memory");
  case VK_ERROR_OUT_OF_HOST_MEMORY:
    return Status::error("cannot ", action, ": out of host memory");
  default:
    return Status::error("cannot ", action, ": the Vulkan driver returned VkResult ", int(result));
  }
}

Result<const Instance *> Instance::get(bool validate) {
  static std::mutex mutex;
  static const Instance *instances[2];
  std::lock_guard lock(mutex);
  if (!instances[validate]) {
    HLX_ASSIGN(std::unique_ptr<Instance> instance, createInstance(validate));
    instances[validate] = instance.release();
  }
  return instances[validate];
}

} // namespace hlx
