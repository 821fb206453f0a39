#include "runtime/data/images/ImageFolder.h"

#include "runtime/data/images/Image.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/LetterCase.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/Paths.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

namespace hlx::data {
namespace {

namespace fs = std::filesystem;

/// How images feed a model's inputs, by their indices.
struct ImageLayout {
  size_t pixels = 0;
  std::optional<size_t> labels;
  ImageSize size;
  bool hasChannelsLast = false;

  static std::optional<ImageLayout> of(std::span<const BatchInput> inputs) {
    ImageLayout layout;
    for (size_t index = 0; index < inputs.size(); ++index)
      if (inputs[index].name == step::kLabels && inputs[index].shape.size() == 1 && !isFloatType(inputs[index].type))
        layout.labels = index;
      else
        layout.pixels = index;
    if (inputs.size() != 1U + layout.labels.has_value() || !isFloatType(inputs[layout.pixels].type) ||
        inputs[layout.pixels].shape.size() != 4)
      return std::nullopt;
    const Shape &shape = inputs[layout.pixels].shape;
    auto countsChannels = [](int64_t size) { return size == 1 || size == 3; };
    layout.hasChannelsLast = !countsChannels(shape[1]);
    layout.size =
        layout.hasChannelsLast ? ImageSize{shape[1], shape[2], shape[3]} : ImageSize{shape[2], shape[3], shape[1]};
    return countsChannels(layout.size.channels) ? std::optional(layout) : std::nullopt;
  }
};

struct LabelledImage {
  std::string path;
  int32_t label = 0;
  /// At the model's size.
  std::vector<uint8_t> values;
};

class ImageDataset final : public Dataset {
public:
  ImageDataset(std::vector<LabelledImage> images, ImageLayout layout, DataOptions options)
      : images(std::move(images)), layout(layout), options(std::move(options)) {}

  uint64_t size() const override { return images.size(); }
  ExampleSize measure(Example) const override { return {1, 1}; }
  std::string fileOf(Example example) const override { return images[example].path; }

  Status fill(Example example, int64_t row, bool isFiller, Batch batch) const override {
    const LabelledImage &image = images[example];
    const int64_t channels = layout.size.channels, pixels = layout.size.height * layout.size.width;
    const int64_t pixelStride = layout.hasChannelsLast ? channels : 1,
                  channelStride = layout.hasChannelsLast ? 1 : pixels;
    float *target = reinterpret_cast<float *>(batch[layout.pixels].data()) + row * layout.size.values();
    for (int64_t channel = 0; channel < channels; ++channel) {
      const float mean = 255 * options.imageMean[channel], scale = 1 / (255 * options.imageStd[channel]);
      for (int64_t pixel = 0; pixel < pixels; ++pixel)
        target[channel * channelStride + pixel * pixelStride] =
            (image.values[pixel * channels + channel] - mean) * scale;
    }
    if (layout.labels)
      reinterpret_cast<int32_t *>(batch[*layout.labels].data())[row] = isFiller ? step::kIgnoredLabel : image.label;
    return {};
  }

private:
  std::vector<LabelledImage> images;
  ImageLayout layout;
  DataOptions options;
};

/// In the order of their paths. Hidden files and folders are left out, and so is what macOS adds to an archive.
Result<std::vector<LabelledImage>> listImages(const std::string &folder, const Notify &notify) {
  std::vector<LabelledImage> images;
  std::vector<std::string> others;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string(), ending = lowered(extensionOf(name));
    if (name.starts_with('.') || name == "__MACOSX")
      entry.disable_recursion_pending();
    else if (ending == ".jpg" || ending == ".jpeg" || ending == ".png")
      images.push_back({entry->path().string()});
    else if (!entry->is_directory(error))
      others.push_back(entry->path().string());
  }
  if (error)
    return Status::error("cannot read ", inQuotes(folder), ": ", error.message());
  if (!others.empty())
    notify(joined("warning: only JPEG and PNG files are read; passing over ", describeCount(others.size()),
                  " others, such as ", inQuotes(*std::ranges::min_element(others))));
  if (images.empty())
    return Status::error("the folder ", inQuotes(folder), " has no .jpg, .jpeg or .png file");
  std::ranges::sort(images, {}, &LabelledImage::path);
  return images;
}

/// A class is known by its name if the plan has names, and else by its place among the folders.
Status labelByFolders(std::vector<LabelledImage> &images, const std::string &folder, int64_t classCount,
                      const DataConsumer &consumer) {
  auto classOf = [&](const LabelledImage &image) {
    const fs::path inside = fs::path(image.path).lexically_relative(folder);
    return inside.has_parent_path() ? inside.begin()->string() : "";
  };
  std::map<std::string, int32_t> labels;
  for (const LabelledImage &image : images)
    if (labels.try_emplace(classOf(image)).first->first.empty())
      return Status::error(inQuotes(image.path), " is in no class's folder");
  if (!consumer.classifier && std::ssize(labels) != classCount)
    return Status::error(inQuotes(folder), " has ", labels.size(), " folders of images, but the model has ", classCount,
                         " classes; export it with a head of that size, or name its classes with hlxc --labels");
  int32_t place = 0;
  for (auto &[name, label] : labels) {
    label = place++;
    if (!consumer.classifier)
      continue;
    const std::vector<std::string> &names = consumer.classifier->classNames;
    label = static_cast<int32_t>(std::ranges::find(names, name) - names.begin());
    if (label == std::ssize(names))
      return Status::error("the folder ", inQuotes(name), " of ", inQuotes(folder),
                           " is none of the classes that hlxc --labels named");
  }
  for (LabelledImage &image : images)
    image.label = labels.at(classOf(image));
  return {};
}

Status readPixels(std::vector<LabelledImage> &images, ImageSize size) {
  const uint64_t bytes = images.size() * size.values();
  if (bytes > availableHostBytes().value_or(UINT64_MAX))
    return Status::error("the ", describeCount(images.size()), " images take ", describeBytes(bytes),
                         " at the model's size, which is more memory than is free");
  auto read = [&](LabelledImage &image) {
    HLX_ASSIGN(const SharedBytes file, mapFile(image.path));
    HLX_ASSIGN(const Image decoded, decodeImage(file.bytes, size.channels));
    image.values = cropAndScale(decoded, size);
    return Status();
  };
  std::vector<Status> outcomes(images.size());
  parallelFor(images.size(), [&](size_t index) { outcomes[index] = read(images[index]); });
  for (size_t index = 0; index < images.size(); ++index)
    if (!outcomes[index].ok())
      return Status::error(printable(images[index].path), ": ", outcomes[index].message());
  return {};
}

} // namespace

bool isImageFolderFor(const std::string &path, const DataConsumer &consumer) {
  std::error_code ignored;
  return ImageLayout::of(consumer.inputs) && fs::is_directory(path, ignored) &&
         std::ranges::none_of(fs::directory_iterator(path, ignored),
                              [](const fs::path &entry) { return entry.extension() == ".safetensors"; });
}

Result<LoadedData> loadImageFolder(const std::string &path, double heldOutShare, const DataConsumer &consumer) {
  const ImageLayout layout = *ImageLayout::of(consumer.inputs);
  HLX_ASSIGN(std::vector<LabelledImage> images, listImages(path, consumer.notify));
  if (layout.labels)
    HLX_TRY(labelByFolders(images, path, consumer.inputs[*layout.labels].indexLimit, consumer));
  HLX_TRY(readPixels(images, layout.size));

  // The images are sorted by class, so those that are held out lie at even distances.
  std::vector<LabelledImage> parts[2];
  for (size_t index = 0; index < images.size(); ++index) {
    const bool isHeldOut = std::floor((index + 1) * heldOutShare) > std::floor(index * heldOutShare);
    parts[isHeldOut].push_back(std::move(images[index]));
  }
  if (heldOutShare > 0 && parts[1].empty())
    return Status::error(printable(path), ": there are too few images to hold a part out; use --val-split 0");
  auto describe = [](size_t count) { return describeCount(count) + (count == 1 ? " image" : " images"); };
  LoadedData data{.mainDescription = describe(parts[0].size()), .heldOutDescription = describe(parts[1].size())};
  data.main = std::make_unique<ImageDataset>(std::move(parts[0]), layout, consumer.options);
  if (heldOutShare > 0)
    data.heldOut = std::make_unique<ImageDataset>(std::move(parts[1]), layout, consumer.options);
  return data;
}

} // namespace hlx::data
