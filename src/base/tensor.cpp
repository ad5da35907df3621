#include "hasten/tensor.h"

#include <utility>

#include "base/fail.h"
#include "base/memory.h"

namespace hasten {

Tensor::Tensor(DataType type, Shape shape, Device device, void* data, std::shared_ptr<const void> owner)
    : valid_(true),
      type_(type),
      shape_(std::move(shape)),
      device_(device),
      bytes_(bytes_of(type_, shape_)),
      data_(data),
      owner_(std::move(owner)) {
  if (data_ == nullptr && bytes_ > 0) refuse("the data of a tensor {} is null", describe(type_, shape_));
}

Tensor Tensor::empty(DataType type, Shape shape) {
  std::shared_ptr<void> memory = allocate_host(bytes_of(type, shape));
  void* data = memory.get();
  return {type, std::move(shape), Device::cpu(), data, std::move(memory)};
}

Tensor Tensor::borrow(DataType type, Shape shape, void* data, Device device) {
  return {type, std::move(shape), device, data, nullptr};
}

void* Tensor::host_data(DataType expected) const {
  if (type_ != expected) refuse("cannot read a tensor {} as {}", describe(type_, shape_), name_of(expected));
  if (device_ != Device::cpu()) refuse("cannot read a tensor on {}; copy it to the host first", name_of(device_));
  if (!is_aligned(data_, size_of(type_))) refuse("cannot read a misaligned tensor as {}", name_of(expected));
  return data_;
}

}  // namespace hasten
