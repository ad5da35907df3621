#pragma once

#include <memory>
#include <type_traits>

namespace hasten {

template <auto Destroy>
struct Destroyer {
  template <typename T>
  void operator()(T* handle) const noexcept {
    Destroy(handle);
  }
};

// The move-only owner of a C library's pointer-typed handle.
template <typename Raw, auto Destroy>
using Handle = std::unique_ptr<std::remove_pointer_t<Raw>, Destroyer<Destroy>>;

}  // namespace hasten
