#include "passes/check.h"

namespace hasten::passes {
namespace {

TEST(MultiplyPointwiseConvs, TakesOnlyPlainOnes) {
  const std::string operands = "%x = input f32[2,5,4]; %w = constant f32[6,1,4] #1";
  EXPECT_TRUE(rewrites(multiply_pointwise_convs, operands, "%y = conv %x %w [1] [1] [1] [0] [0] 1",
                       "%m = reshape f32[6,4] %w; %t = permute %m [1,0]; %y = matmul %x %t"));
  EXPECT_TRUE(keeps(multiply_pointwise_convs, operands, "%y = conv %x %w [1] [2] [1] [0] [0] 1"));
  EXPECT_TRUE(keeps(multiply_pointwise_convs, operands, "%y = conv %x %w [1] [1] [1] [0] [1] 1"));
}

const std::string layer =
    "%x = input f32[2,3,4]; %w = constant f32[4,4] #1; %v = constant f32[4,2] #2; %b = constant f32[4] #3; %s = "
    "constant f32[4] #4; %t = constant f32[4] #5";

TEST(FoldOutputScales, GoesThroughTheBias) {
  EXPECT_TRUE(rewrites(fold_output_scales, layer, "%m = matmul %x %w; %a = add %m %b; %y = mul %s %a",
                       "%ws = mul %w %s; %bs = mul %b %s; %m = matmul %x %ws; %y = add %m %bs"));
}

TEST(FoldOutputScales, FoldsABatchNormIntoAConv) {
  EXPECT_TRUE(
      rewrites(fold_output_scales, layer + "; %f = constant f32[4,2,4] #6",
               "%c = conv %x %f [2] [1] [1] [0] [0] 1; %d = sub %c %b; %e = div %d %s; %y = add %e %t",
               "%r = div 1 %s; %r3 = reshape f32[4,1,1] %r; %g = mul %f %r3; %c = conv %x %g [2] [1] [1] [0] [0] 1;"
               "%n = neg %b; %d = div %n %s; %e = add %d %t; %y = add %c %e"));
}

TEST(FoldOutputScales, LeavesWhatWouldHurt) {
  EXPECT_TRUE(
      keeps(fold_output_scales, layer, "%m = matmul %x %w; %tiny = constant f32[4] {1,1,1e-6,1}; %y = mul %m %tiny"));
  EXPECT_TRUE(keeps(fold_output_scales, layer, "%m = matmul %x %w; %y = mul %m 1000"));
  EXPECT_TRUE(keeps(fold_output_scales, layer, "%m = matmul %x %w; %rows = constant f32[3,1] #6; %y = mul %m %rows"));
  EXPECT_TRUE(keeps(fold_output_scales, layer, "%m = matmul %x %w; %a = mul %m %s; %y = add %a %m"));
}

const std::string norm = layer + "; %n = normalize %x 0.5 true; %ns = mul %n %s; %ln = add %ns %t";

TEST(FoldNormScales, LeavesOneBias) {
  EXPECT_TRUE(rewrites(fold_norm_scales, norm, "%m = matmul %ln %w; %y = add %m %b",
                       "%sc = reshape f32[4,1] %s; %ws = mul %w %sc; %tr = reshape f32[1,4] %t; %tw = matmul %tr %w; "
                       "%tf = reshape f32[4] %tw;"
                       "%bias = add %tf %b; %m = matmul %n %ws; %y = add %m %bias"));
}

TEST(FoldNormScales, LeavesANormWithOtherReaders) {
  EXPECT_TRUE(keeps(fold_norm_scales, norm, "%m = matmul %ln %w; %y = add %m %ln"));
  EXPECT_TRUE(
      keeps(fold_norm_scales, norm, "%r = reshape f32[12,2] %ln; %u = constant f32[2,2] #6; %y = matmul %r %u"));
}

TEST(MergeProjections, FillsInAMissingBias) {
  EXPECT_TRUE(rewrites(merge_projections, layer,
                       "%m = matmul %x %w; %q = add %m %b; %k = matmul %x %v; %y = concat %q %k 2",
                       "%wv = concat %w %v 1; %z = constant f32[2] {0,0}; %bz = concat %b %z 0; %r = reshape f32[6,4] "
                       "%x; %m = matmul %r %wv;"
                       "%a = add %m %bz; %q = slice f32[6,4] %a [0,0] [1,1]; %k = slice f32[6,2] %a [0,4] [1,1];"
                       "%q3 = reshape f32[2,3,4] %q; %k3 = reshape f32[2,3,2] %k; %y = concat %q3 %k3 2"));
}

TEST(MergeProjections, LeavesAProductWithElementwiseWorkOfItsOwn) {
  EXPECT_TRUE(
      keeps(merge_projections, layer, "%m = matmul %x %w; %q = tanh %m; %k = matmul %x %v; %y = concat %q %k 2"));
}

}  // namespace
}  // namespace hasten::passes
