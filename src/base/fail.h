#pragma once

#include <fmt/core.h>

#include <utility>

#include "hasten/error.h"

namespace hasten {

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> text, Args&&... args) {
  throw Error(code, fmt::format(text, std::forward<Args>(args)...));
}

// Fails because of what the caller passed.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> text, Args&&... args) {
  fail(ErrorCode::InvalidArgument, text, std::forward<Args>(args)...);
}

}  // namespace hasten
