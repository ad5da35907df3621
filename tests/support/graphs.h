#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "ir/text.h"

namespace hasten::test {

// Whether the outputs of `actual` are the expressions in `expected`, in whatever order their nodes come.
inline testing::AssertionResult same_graph(const ir::Graph& actual, std::string_view expected) {
  const ir::Graph wanted = ir::parse_ir(expected);
  bool same = actual.outputs.size() == wanted.outputs.size();
  for (std::size_t index = 0; same && index < actual.outputs.size(); ++index) {
    same = actual[actual.outputs[index]].fingerprint == wanted[wanted.outputs[index]].fingerprint;
  }
  if (same) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "got\n" << to_text(actual) << "expected\n" << to_text(wanted);
}

}  // namespace hasten::test
