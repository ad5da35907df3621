#include <gtest/gtest.h>

#include "hasten/error.h"
#include "ir/text.h"
#include "ir/value.h"

namespace hasten::ir {
namespace {

// The ops that the last line of `text` comes to, each with its first operand, such as "permute reshape input".
std::string spine(const std::string& text) {
  Graph graph = parse_ir(text + "; return %y");
  Value value{&graph, graph.outputs[0]};
  std::string ops(name_of(value.op()));
  while (!value.node().operands.empty()) {
    value = value.operand(0);
    ops += " " + std::string(name_of(value.op()));
  }
  return ops;
}

std::string refusal(const std::string& text) {
  try {
    parse_ir(text);
  } catch (const Error& error) {
    const std::string message = error.what();
    return message.substr(message.find("\": ") + 3);
  }
  return "accepted";
}

const std::string with_x = "%x = input f32[2,3,4]; ";

TEST(Builders, SkipWhatDoesNothing) {
  for (const char* step : {"reshape f32[2,3,4] %x", "permute %x [0,1,2]", "slice f32[2,3,4] %x [0,0,0] [1,1,1]",
                           "cast f32[2,3,4] %x", "mul 1 %x", "add %x 0", "div %x 1", "pow %x 1", "max -inf %x",
                           "concat %x 1", "reduce_sum %x []", "pad %x 0 [0,0,0] [0,0,0]"}) {
    EXPECT_EQ(spine(with_x + "%y = " + step), "input") << step;
  }
}

TEST(Builders, KeepWhatChangesNansAndInfinities) {
  EXPECT_EQ(spine(with_x + "%y = mul %x 0"), "mul input");
  EXPECT_EQ(spine(with_x + "%y = sub %x %x"), "sub input");
  EXPECT_EQ(spine(with_x + "%y = pow %x 0.5"), "pow input");
  EXPECT_EQ(spine(with_x + "%y = pow %x 2"), "mul input");
}

TEST(Builders, SimplifyLogicOnBoolsOnly) {
  EXPECT_EQ(spine("%x = input bool[4]; %y = and 1 %x"), "input");
  EXPECT_EQ(spine("%x = input bool[4]; %y = or %x 0"), "input");
  EXPECT_EQ(spine("%x = input bool[4]; %y = and %x 0"), "broadcast reshape constant");
  EXPECT_EQ(spine("%x = input i32[4]; %y = and %x 1"), "and input");
  EXPECT_EQ(spine(with_x + "%c = constant bool[4] {0,0,0,0}; %y = select %c 1 %x"), "input");
}

TEST(Builders, MergeViews) {
  EXPECT_EQ(spine(with_x + "%a = reshape f32[24] %x; %y = reshape f32[6,4] %a"), "reshape input");
  EXPECT_EQ(spine(with_x + "%a = permute %x [1,2,0]; %y = permute %a [2,0,1]"), "input");
  EXPECT_EQ(spine("%x = input f32[1,1]; %a = broadcast f32[2,1] %x; %y = broadcast f32[2,3] %a"), "broadcast input");
  EXPECT_EQ(spine("%x = input f32[2,1,4]; %y = permute %x [1,0,2]"), "reshape input");
  EXPECT_EQ(
      to_text(parse_ir("%x = input f32[9]; %a = slice f32[4] %x [8] [-2]; %y = slice f32[2] %a [3] [-2]; return %y")),
      "%0 = input f32[9]\n%1 = slice f32[2] %0 starts=[2] steps=[4]\nreturn %1\n");
}

TEST(Builders, SeeOnePermuteInATransposeOfMergedBatchAxes) {
  EXPECT_EQ(to_text(parse_ir("%x = input f32[2,5,3,4]; %a = permute %x [0,2,1,3]; %b = reshape f32[6,5,4] %a;"
                             "%c = permute %b [0,2,1]; %y = reshape f32[2,3,4,5] %c; return %y")),
            "%0 = input f32[2,5,3,4]\n%1 = permute f32[2,3,4,5] %0 axes=[0,2,3,1]\nreturn %1\n");
}

TEST(Builders, KeepBroadcastsOutermost) {
  const std::string wide = "%x = input f32[1,3,4]; %w = broadcast f32[2,3,4] %x; %y = ";
  EXPECT_EQ(spine(wide + "permute %w [2,1,0]"), "broadcast permute input");
  EXPECT_EQ(spine(wide + "reshape f32[2,12] %w"), "broadcast reshape input");
  EXPECT_EQ(spine(wide + "reshape f32[6,4] %w"), "reshape broadcast input");
  EXPECT_EQ(spine(wide + "slice f32[2,1,4] %w [0,1,0] [1,1,1]"), "broadcast slice input");
  EXPECT_EQ(spine(wide + "add %w 2"), "broadcast add input");
  EXPECT_EQ(spine(wide + "cast i32[2,3,4] %w"), "broadcast cast input");
}

TEST(Builders, MultiplyByBatchlessWeightsOnce) {
  EXPECT_EQ(spine(with_x + "%w = input f32[4,5]; %y = matmul %x %w"), "reshape matmul reshape input");
  EXPECT_EQ(spine(with_x + "%w = input f32[2,4,5]; %y = matmul %x %w"), "matmul input");
}

TEST(Builders, LeaveNoNodeThatReadsAnEmptyValue) {
  const std::string empty = with_x + "%e = input f32[2,0,4]; ";
  EXPECT_EQ(spine(empty + "%y = concat %e %x %e 1"), "input");
  for (const char* step : {"%y = exp %e", "%y = reduce_max %e [1]", "%y = pad %e 1 [0,1,0] [0,1,0]",
                           "%t = permute %e [0,2,1]; %y = matmul %t %e"}) {
    EXPECT_EQ(spine(empty + step), "broadcast reshape constant") << step;
  }
}

TEST(Builders, SeeASplatInEqualElementsUnlessGivenAnIdentity) {
  Graph graph;
  const Value sevens = constant(graph, Ints{7, 7, 7});
  EXPECT_EQ(splat_value(sevens), 7.0);
  const Array mixed = constant(graph, Ints{7, 7, 8}).node().get<Data>().array;
  EXPECT_EQ(splat_value(constant(graph, mixed)), std::nullopt);
  EXPECT_NE(constant(graph, mixed, Hash{1}), constant(graph, mixed, Hash{2}));
}

TEST(Builders, NameBothShapesWhenTheyRefuse) {
  const std::string both = with_x + "%w = input f32[5,6]; %y = ";
  EXPECT_EQ(refusal(both + "add %x %w"), "add of f32[2,3,4] and f32[5,6]: the shapes do not broadcast together");
  EXPECT_EQ(refusal(both + "matmul %x %w"), "matmul of f32[2,3,4] and f32[5,6]: the inner sizes must be equal");
  EXPECT_EQ(refusal(both + "reshape f32[5,5] %x"),
            "reshape of f32[2,3,4] to [5,5]: the numbers of elements must be equal");
  EXPECT_EQ(refusal(both + "concat %x %w 0"),
            "concat of f32[2,3,4] and f32[5,6] with index=0: the ranks must be equal");
  EXPECT_EQ(refusal(both + "reduce_sum %x [3]"), "axis 3 is out of range for f32[2,3,4]");
}

TEST(Builders, RefuseAttributesThatDoNotFit) {
  for (const char* step : {"permute %x [0,0,1]", "permute %x [0,1]", "slice f32[2,3,4] %x [0,0,1] [1,1,1]",
                           "slice f32[2,3,2] %x [0,0,0] [1,1,9223372036854775807]",
                           "slice f32[2,3,2] %x [0,0,0] [1,1,0]", "broadcast f32[2,3,8] %x", "reshape f32[-2,-12] %x",
                           "pad %x 0 [0,0,-3] [0,0,-2]", "pad %x 0 [0,0,9223372036854775807] [0,0,1]",
                           "unfold %x [4] [1] [1] [0] [0] 1", "unfold %x [1] [0] [1] [0] [0] 1",
                           "conv %x %x [3] [1] [1] [0] [0] 0", "gather %x %x 0", "and %x %x", "reduce_sum %x [1,1]"}) {
    EXPECT_NE(refusal(with_x + "%y = " + step), "accepted") << step;
  }
}

}  // namespace
}  // namespace hasten::ir
