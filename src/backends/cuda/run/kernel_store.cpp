#include "backends/cuda/run/kernel_store.h"

#include <atomic>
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

std::vector<std::string> KernelStore::images_of(const std::vector<const KernelLaunch*>& launches) {
  std::vector<std::string> images;
  std::vector<std::size_t> missing;
  for (const KernelLaunch* launch : launches) {
    images.push_back(services_.cache_read(compile_key(launch->source, target_)).value_or(""));
    if (images.back().empty()) missing.push_back(images.size() - 1);
  }
  if (missing.empty()) return images;

  constexpr std::string_view phase = "compiling kernels";
  std::atomic<std::size_t> done = 0;
  parallel_for(missing.size(), services_.threads(), [&](std::size_t index) {
    services_.progress(phase, done, missing.size());
    const std::string& source = launches[missing[index]]->source;
    images[missing[index]] = compile(source, target_).image;
    services_.cache_write(compile_key(source, target_), images[missing[index]]);
    ++done;
  });
  services_.progress(phase, missing.size(), missing.size());
  return images;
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

  const std::vector<std::string> images = images_of(wanted);
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    loaded_.emplace(hash_of(wanted[index]->source), load_image(images[index], wanted[index]->family));
  }
  std::vector<CUfunction> functions;
  functions.reserve(steps.size());
  for (const auto& hash : hashes) functions.push_back(hash ? loaded_.at(*hash).function : nullptr);
  return functions;
}

}  // namespace hasten::cuda
