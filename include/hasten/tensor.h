#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "hasten/types.h"

namespace hasten {

// A dense, row-major block of elements on one device. Copies of a Tensor share its memory.
class Tensor {
 public:
  // A tensor with no memory, for which `valid()` is false.
  Tensor() = default;
  // Views `data`, and keeps `owner` alive for as long as it does.
  Tensor(DataType type, Shape shape, Device device, void* data, std::shared_ptr<const void> owner);

  // Owns new host memory, which is not initialised.
  static Tensor empty(DataType type, Shape shape);
  // Views memory that the caller keeps alive.
  static Tensor borrow(DataType type, Shape shape, void* data, Device device = Device::cpu());

  bool valid() const { return valid_; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  Device device() const { return device_; }
  std::size_t bytes() const { return bytes_; }
  void* data() const { return data_; }
  // Null for borrowed memory.
  const std::shared_ptr<const void>& owner() const { return owner_; }

  // The elements of a host tensor. Fails if they are not of type T, or are not aligned for it.
  template <typename T>
  std::span<T> elements() const {
    return {static_cast<T*>(host_data(data_type_of<T>())), bytes_ / sizeof(T)};
  }

 private:
  void* host_data(DataType expected) const;

  bool valid_ = false;
  DataType type_ = DataType::F32;
  Shape shape_;
  Device device_;
  std::size_t bytes_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace hasten
