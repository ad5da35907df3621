#include "backends/cuda/run/kernel_store.h"

#include <atomic>
#include <future>
#include <unordered_set>

#include "backends/cuda/run/compiler.h"
#include "base/parallel.h"

namespace hasten::cuda {

using gpu::check;
using gpu::driver;

KernelStore::Kernel KernelStore::load_image(const std::string& image, const std::string& family) const {
  CUmodule module = nullptr;
  check(driver().cuModuleLoadData(&module, image.data()), "load a kernel");
  Kernel kernel{decltype(Kernel::module)(module)};
  check(driver().cuModuleGetFunction(&kernel.function, module, ("hasten_" + family).c_str()), "find a kernel");
  int static_bytes = 0;
  check(driver().cuFuncGetAttribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel.function),
        "inspect a kernel");
  check(driver().cuFuncSetAttribute(kernel.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    target_.shared_bytes_per_block - static_bytes),
        "give a kernel shared memory");
  return kernel;
}

std::vector<KernelStore::Image> KernelStore::images_of(const std::vector<const KernelLaunch*>& launches) {
  std::vector<Image> images;
  std::vector<std::size_t> missing;
  for (const KernelLaunch* launch : launches) {
    Image& image = images.emplace_back(Image{compile_key(launch->source, target_)});
    image.code = services_.cache_read(image.key).value_or("");
    if (image.code.empty()) missing.push_back(images.size() - 1);
  }
  if (missing.empty()) return images;

  // Other threads compile, so that this one is free to report each kernel, and to stop them if the user cancels.
  std::atomic<std::size_t> done = 0;
  std::atomic<bool> cancelled = false;
  auto compiling = std::async(std::launch::async, [&] {
    parallel_for(missing.size(), services_.threads(), [&](std::size_t index) {
      Image& image = images[missing[index]];
      image.code = compile(launches[missing[index]]->source, target_, &cancelled).image;
      services_.cache_write(image.key, image.code);
      ++done;
    });
  });
  constexpr std::string_view phase = "compiling kernels";
  try {
    for (std::size_t count = 0; count < missing.size(); count = done) {
      services_.progress(phase, count, missing.size());
      if (compiling.wait_for(std::chrono::milliseconds(20)) == std::future_status::ready) break;
    }
  } catch (...) {
    cancelled = true;
    throw;
  }
  compiling.get();
  services_.progress(phase, missing.size(), missing.size());
  return images;
}

void KernelStore::keep(std::span<const CUfunction> functions) {
  const std::scoped_lock lock(mutex_);
  for (CUfunction function : functions) {
    if (const auto image = not_kept_.extract(function)) services_.keep(image.mapped().key, image.mapped().code);
  }
}

std::vector<CUfunction> KernelStore::load(std::span<const Step* const> steps) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::optional<Hash>> hashes;
  std::vector<const KernelLaunch*> wanted;
  std::unordered_set<Hash> seen;
  for (const Step* step : steps) {
    const auto* launch = std::get_if<KernelLaunch>(step);
    const auto& hash = hashes.emplace_back(launch != nullptr ? std::optional(hash_of(launch->source)) : std::nullopt);
    if (hash && !loaded_.contains(*hash) && seen.insert(*hash).second) wanted.push_back(launch);
  }

  std::vector<Image> images = images_of(wanted);
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    Kernel kernel = load_image(images[index].code, wanted[index]->family);
    not_kept_[kernel.function] = std::move(images[index]);
    loaded_.emplace(hash_of(wanted[index]->source), std::move(kernel));
  }
  std::vector<CUfunction> functions;
  functions.reserve(steps.size());
  for (const auto& hash : hashes) functions.push_back(hash ? loaded_.at(*hash).function : nullptr);
  return functions;
}

}  // namespace hasten::cuda
