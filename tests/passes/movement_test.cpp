#include "passes/check.h"

namespace hasten::passes {
namespace {

TEST(FoldSmallConstants, LetsAMaskThatIsAllTrueVanish) {
  EXPECT_TRUE(rewrites(fold_small_constants, "%x = input bool[1,4]",
                       "%i = iota i64[3]; %c = reshape i64[3,1] %i; %t = less_equal 0 %c; %y = and %t %x",
                       "%y = broadcast bool[3,4] %x"));
}

TEST(SliceRegularGathers, TakesRunsAndSingleIndices) {
  const std::string x = "%x = input f32[2,8]";
  EXPECT_TRUE(rewrites(slice_regular_gathers, x, "%i = constant i64[3] {-1,5,3}; %y = gather %x %i 1",
                       "%y = slice f32[2,3] %x [0,7] [1,-2]"));
  EXPECT_TRUE(rewrites(slice_regular_gathers, x, "%y = gather %x 1 0",
                       "%s = slice f32[1,8] %x [1,0] [1,1]; %y = reshape f32[8] %s"));
  EXPECT_TRUE(rewrites(slice_regular_gathers, x, "%i = iota i64[8]; %j = reshape i64[2,4] %i; %y = gather %x %j 1",
                       "%y = reshape f32[2,2,4] %x"));
  EXPECT_TRUE(keeps(slice_regular_gathers, x, "%i = constant i64[3] {0,1,3}; %y = gather %x %i 1"));
  EXPECT_TRUE(keeps(slice_regular_gathers, x, "%i = constant i64[2] {7,-1}; %y = gather %x %i 1"));
}

const std::string channels_first =
    "%x = input f32[2,4,5,3]; %p = permute %x [0,3,1,2]; %c = constant f32[3,1,1] #1; %cl = reshape f32[3] %c";
const std::string and_back = "; %y = permute %r [0,2,3,1]";

TEST(SinkPermutes, CancelsOpposites) {
  const std::initializer_list<std::pair<const char*, const char*>> steps = {
      {"%m = mul %p %c; %r = add %m %p", "%m = mul %x %cl; %y = add %m %x"},
      {"%r = pad %p 1 [0,0,1,2] [0,0,3,4]", "%y = pad %x 1 [0,1,2,0] [0,3,4,0]"},
      {"%e = exp %p; %r = concat %p %e 1", "%e = exp %x; %y = concat %x %e 3"},
      {"%r = slice f32[2,2,4,2] %p [0,1,0,4] [1,1,1,-2]", "%y = slice f32[2,4,2,2] %x [0,0,4,1] [1,1,-2,1]"},
      {"%i = constant i64[3] {0,0,1}; %r = gather %p %i 2", "%i = constant i64[3] {0,0,1}; %y = gather %x %i 1"},
      {"%s = reduce_sum %p [2,3]; %r = mul %s %p", "%s = reduce_sum %x [1,2]; %y = mul %s %x"}};
  for (const auto& [before, after] : steps)
    EXPECT_TRUE(rewrites(sink_permutes, channels_first, before + and_back, after)) << before;
}

TEST(SinkPermutes, AddsNoPermute) {
  EXPECT_TRUE(keeps(sink_permutes, channels_first, "%z = input f32[2,3,4,5]; %y = add %p %z"));
  EXPECT_TRUE(keeps(sink_permutes, channels_first, "%y = softmax %p"));
}

TEST(SinkPermutes, SharesAPermuteThatIsThereAlready) {
  EXPECT_TRUE(rewrites(sink_permutes, "%x = input f32[2,3]; %t = permute %x [1,0]; %n = softmax %t",
                       "%b = permute %n [1,0]; %r = add %x %b; %y = permute %r [1,0]", "%y = add %t %n"));
}

const std::string block = "%x = input f32[2,5,4]; %w = constant f32[4,4] #1; %b = constant f32[4] #2";

TEST(HoistRowSlices, SkipsTheOtherRowsOfAResidualBlock) {
  EXPECT_TRUE(rewrites(hoist_row_slices, block,
                       "%n = normalize %x 0.5 true; %m = matmul %n %w; %a = add %m %b; %r = add %a %x; %y = slice "
                       "f32[2,2,4] %r [0,1,0] [1,1,1]",
                       "%s = slice f32[2,2,4] %x [0,1,0] [1,1,1]; %n = normalize %s 0.5 true; %m = matmul %n %w; %a = "
                       "add %m %b; %y = add %a %s"));
}

TEST(HoistRowSlices, NarrowsTheQueriesButNotTheKeys) {
  EXPECT_TRUE(rewrites(hoist_row_slices, "%x = input f32[2,3,5,4]; %bias = input f32[5,5]",
                       "%a = attention %x %x %x %bias 1 false; %p = permute %a [0,2,1,3]; %r = reshape f32[2,5,12] %p; "
                       "%y = slice f32[2,1,12] %r [0,4,0] [1,1,1]",
                       "%q = slice f32[2,3,1,4] %x [0,0,4,0] [1,1,1,1]; %b4 = reshape f32[1,1,5,5] %bias; %b = slice "
                       "f32[1,1,1,5] %b4 [0,0,4,0] [1,1,1,1];"
                       "%a = attention %q %x %x %b 1 false; %y = reshape f32[2,1,12] %a"));
}

TEST(HoistRowSlices, LeavesWorkThatIsNeededOrCheap) {
  EXPECT_TRUE(
      keeps(hoist_row_slices, block, "%m = matmul %x %w; %s = slice f32[2,1,4] %m [0,0,0] [1,1,1]; %y = add %m %s"));
  EXPECT_TRUE(keeps(hoist_row_slices, block, "%n = softmax %x; %y = slice f32[2,5,2] %n [0,0,0] [1,1,1]"));
  EXPECT_TRUE(keeps(hoist_row_slices, block, "%e = exp %x; %y = slice f32[2,1,4] %e [0,0,0] [1,1,1]"));
}

}  // namespace
}  // namespace hasten::passes
