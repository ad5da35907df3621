#include <gtest/gtest.h>

#include <array>
#include <cstring>

#include "eval/evaluate.h"
#include "hasten/error.h"
#include "ir/text.h"
#include "support/arrays.h"

namespace hasten::eval {
namespace {

Array value_of(const std::string& text) { return test::outputs_of(ir::parse_ir(text + "; return %y"), {})[0]; }

struct Case {
  const char* a;
  const char* b;
  const char* step;
  const char* expected;
};

constexpr Case cases[] = {
    {"f32[2] {1,-inf}", "", "atan %a", "f32[2] {0.7853981634,-1.5707963268}"},
    {"f32[2] {1,-2}", "", "bitcast u32[2] %a", "u32[2] {1065353216,3221225472}"},
    {"f32[5] {2,nan,-1,2,inf}", "", "sort %a descending=false", "i64[5] {2,0,3,4,1}"},
    {"f32[5] {2,nan,-1,2,inf}", "", "sort %a descending=true", "i64[5] {1,4,0,3,2}"},
    {"i32[3,1] {1,2,3}", "i64[3] {2,3,2}", "scatter %a %b %a rule=0", "i32[3,1] {1,2,3}"},
    {"i32[3,1] {1,2,3}", "i64[3] {2,-1,2}", "scatter %a %b %a rule=1", "i32[3,1] {1,2,7}"},
    // The third box overlaps only the second, which is not kept.
    {"f32[1,4,4] {0,0,1,4,0,1,1,5,0,2,1,6,7,7,8,8}", "i64[1] {3}", "suppress %a %b threshold=0.5 most=9",
     "bool[1,4] {1,0,1,0}"},
    {"f32[5] {-2.5,-0.5,0.5,1.5,2.7}", "", "round %a", "f32[5] {-2,0,0,2,3}"},
    {"f32[3] {-2.5,0,nan}", "", "sign %a", "f32[3] {-1,0,nan}"},
    {"f32[2] {-1.5,1.5}", "", "floor %a", "f32[2] {-2,1}"},
    {"f32[2] {-1.5,1.5}", "", "ceil %a", "f32[2] {-1,2}"},
    {"f32[3] {-200,0,1}", "", "sigmoid %a", "f32[3] {0,0.5,0.7310585786}"},
    {"f64[2] {-1,2}", "", "gelu %a", "f64[2] {-0.1586552539,1.9544997361}"},
    {"f32[3] {1,nan,3}", "f32[3] {nan,2,4}", "min %a %b", "f32[3] {nan,nan,3}"},
    {"f32[3] {1,nan,3}", "f32[3] {nan,2,4}", "max %a %b", "f32[3] {nan,nan,4}"},
    {"f32[3] {1,nan,3}", "f32[3] {1,2,2}", "less_equal %a %b", "bool[3] {1,0,0}"},
    {"f16[2] {-7,7.5}", "", "rem %a 2", "f16[2] {-1,1.5}"},
    {"i64[4] {-7,7,1,-9223372036854775808}", "i64[4] {2,-2,0,-1}", "div %a %b",
     "i64[4] {-3,-3,0,-9223372036854775808}"},
    {"i64[4] {-7,7,1,-9223372036854775808}", "i64[4] {2,-2,0,-1}", "rem %a %b", "i64[4] {-1,1,0,0}"},
    {"i32[5] {3,-1,2,1,0}", "i32[5] {4,-3,-1,-5,0}", "pow %a %b", "i32[5] {81,-1,0,1,1}"},
    {"i64[2] {9007199254740993,1}", "", "add %a 2", "i64[2] {9007199254740995,3}"},
    {"u8[2] {200,1}", "", "add %a 100", "u8[2] {44,101}"},
    {"u64[2] {18446744073709551615,1}", "", "less %a 2", "bool[2] {0,1}"},
    {"u8[2] {0,5}", "", "not %a", "u8[2] {255,250}"},
    {"bool[2] {0,1}", "", "not %a", "bool[2] {1,0}"},
    {"f32[5] {-1.9,1.9,nan,1e9,-inf}", "", "cast i8[5] %a", "i8[5] {-1,1,0,127,-128}"},
    {"f32[3] {0,0.25,nan}", "", "cast bool[3] %a", "bool[3] {0,1,1}"},
    {"i32[2] {257,-1}", "", "cast u8[2] %a", "u8[2] {1,255}"},
    {"f32[9] {2049,2051,65520,1e-8,0,1,2,3,2049}", "", "cast f16[9] %a", "f16[9] {2048,2052,inf,0,0,1,2,3,2048}"},
    {"f32[2] {257,259}", "", "cast bf16[2] %a", "bf16[2] {256,260}"},
    {"i8[2,2] {1,2,3,4}", "", "pad %a 9 [1,0] [0,1]", "i8[3,3] {9,9,9,1,2,9,3,4,9}"},
    {"i8[3] {1,2,3}", "", "pad %a 9 [-1] [1]", "i8[3] {2,3,9}"},
    {"i8[3] {1,2,3}", "", "pad %a 9 [-4] [3]", "i8[2] {9,9}"},
    {"i8[2,2] {1,2,3,4}", "i8[2,1] {5,6}", "concat %a %b 1", "i8[2,3] {1,2,5,3,4,6}"},
    {"i8[2,3] {1,2,3,4,5,6}", "i64[2,1] {-1,0}", "gather %a %b 1", "i8[2,2,1] {3,1,6,4}"},
    {"i8[1,5,1] {1,2,3,4,5}", "", "unfold %a [2] [2] [2] [1] [0] 1", "i8[1,2,2,1] {0,2,2,4}"},
    {"i32[2,2,2] {1,2,3,4,5,6,7,8}", "", "reduce_sum %a [0,2]", "i32[1,2,1] {14,22}"},
    {"i32[2,2,2] {1,2,3,4,5,6,7,8}", "", "reduce_prod %a [1]", "i32[2,1,2] {3,8,35,48}"},
    {"f32[2,2] {1,nan,3,4}", "", "reduce_max %a [1]", "f32[2,1] {nan,4}"},
    {"f32[3] {1e8,1,-1e8}", "", "reduce_sum %a [0]", "f32[1] {1}"},
    {"f32[2,0] {}", "", "reduce_max %a [1]", "f32[2,1] {-inf,-inf}"},
    {"i32[0] {}", "", "reduce_min %a [0]", "i32[1] {2147483647}"},
    {"f32[2,0] {}", "", "exp %a", "f32[2,0] {}"},
    {"i32[2,2] {1,-2,3,4}", "i32[2,1] {5,6}", "matmul %a %b", "i32[2,1] {-7,39}"},
    {"f64[1,3,1] {1,2,3}", "f64[1,2,1] {10,1}", "conv %a %b [2] [1] [1] [1] [0] 1", "f64[1,3,1] {1,12,23}"},
    {"f32[2,2] {1000,1000,0,-inf}", "", "softmax %a", "f32[2,2] {0.5,0.5,1,0}"},
    {"f32[2] {1,7}", "", "normalize %a 7 true", "f32[2] {-0.75,0.75}"},
    {"f32[2] {1,7}", "", "normalize %a 0 false", "f32[2] {0.2,1.4}"},
    {"f32[1,1,2,1] {1,3}", "f32[2,1] {-inf,-1e30}", "attention %a %a %a %b 1 true", "f32[1,1,2,1] {0,2}"},
    {"f32[1,1,2,1] {1,3}", "f32[2,1] {-inf,-1e30}", "attention %a %a %a %b 1 false", "f32[1,1,2,1] {nan,2}"},
    {"f32[1,1,2,1] {1,3}", "f32[1,1,0,1] {}", "attention %a %b %b 1 false", "f32[1,1,2,1] {0,0}"},
};

TEST(Evaluate, GivesKnownValues) {
  for (const auto& [a, b, step, expected] : cases) {
    const std::string text =
        std::string("%a = constant ") + a + (*b != 0 ? "; %b = constant " : "") + b + "; %y = " + step;
    const Array actual = value_of(text);
    EXPECT_LE(test::relative_error(actual, value_of(std::string("%y = constant ") + expected)), 1e-7)
        << text << " gives " << testing::PrintToString(to_doubles(actual));
  }
}

TEST(Evaluate, RefusesAnIndexOutOfRange) {
  EXPECT_THROW(value_of("%a = iota i64[3]; %y = gather %a 3 0"), Error);
  EXPECT_THROW(value_of("%a = iota i64[3]; %y = gather %a -4 0"), Error);
}

TEST(Evaluate, RefusesInputsThatDoNotFit) {
  const ir::Graph graph = ir::parse_ir("%x = input f32[2]; return %x");
  EXPECT_THROW(test::outputs_of(graph, {}), Error);
  EXPECT_THROW(test::outputs_of(graph, {test::random_array(DataType::F32, {3}, 0)}), Error);
}

TEST(Evaluate, AlignsAMisalignedInput) {
  const Array aligned = test::random_array(DataType::F32, {4}, 0);
  alignas(float) std::array<std::byte, 17> bytes{};
  std::memcpy(&bytes[1], aligned.data.get(), aligned.bytes());
  const Array shifted{DataType::F32, {4}, {aligned.data, &bytes[1]}};
  const Array result = test::outputs_of(ir::parse_ir("%x = input f32[4]; return %x"), {shifted})[0];
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(result.data.get()) % alignof(float), 0);
  EXPECT_EQ(to_doubles(result), to_doubles(aligned));
}

ir::Op op_after_folding(const std::string& text) {
  ir::Graph graph = ir::parse_ir(text + "; return %y");
  return fold_if_small({&graph, graph.outputs[0]}).op();
}

TEST(FoldIfSmall, TakesIntegersAndTinyFloats) {
  EXPECT_EQ(op_after_folding("%a = iota i64[65536]; %y = mul %a 3"), ir::Op::Constant);
  EXPECT_EQ(op_after_folding("%a = constant f32[] {2}; %y = sqrt %a"), ir::Op::Constant);
}

TEST(FoldIfSmall, LeavesWeightsBroadcastsAndCostlyWork) {
  EXPECT_EQ(op_after_folding("%a = constant f32[64] #1; %y = mul %a 3"), ir::Op::Mul);
  EXPECT_EQ(op_after_folding("%a = iota i64[4]; %y = broadcast i64[4,4] %a"), ir::Op::Broadcast);
  EXPECT_EQ(op_after_folding("%a = iota i64[100000000]; %y = reduce_sum %a [0]"), ir::Op::ReduceSum);
  EXPECT_EQ(op_after_folding("%a = input i64[4]; %y = mul %a 3"), ir::Op::Mul);
}

}  // namespace
}  // namespace hasten::eval
