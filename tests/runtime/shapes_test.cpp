#include <array>

#include "runtime/shape_ranges.h"
#include "runtime/tiny_models.h"
#include "runtime/transcript.h"
#include "support/failure.h"

namespace hasten::test {
namespace {

Model tokens() {
  return make_model({{"ids", {"batch", "length"}}, {"mask", {"batch", "length"}}, {"scale", {"1"}}},
                    {{"Mul", {"ids", "mask"}, "kept"}, {"Mul", {"kept", "scale"}, "y"}}, {{"y", {"batch", "length"}}});
}

RangeShapes planned(const Options& options, std::size_t most = 100) {
  return shapes_in_ranges(with_ranges(tokens().inputs(), options), most);
}

TEST(Ranges, ThatDoNotFitAreRefused) {
  const auto refusal = [](const Options& options) {
    return failure_of([&] { Engine::build(tokens(), Options(options).set("backend", "reference")); },
                      ErrorCode::InvalidConfig);
  };
  EXPECT_TRUE(mentions(refusal({{"shape.id", "1x1"}}), R"(names no input; the inputs are "ids")"));
  EXPECT_TRUE(mentions(refusal({{"shape.ids", "1..8"}}), "has rank 1"));
  EXPECT_TRUE(mentions(refusal({{"shape.scale", "1..2"}}), "dimension 0 is fixed at 1"));
  EXPECT_TRUE(
      mentions(refusal({{"shape.ids", "1x1..2x8"}, {"shape.mask", "1x9"}}), R"(no size for dimension "length")"));
  EXPECT_TRUE(mentions(refusal({{"shape.ids", "4x1"}, {"max_batch", "2"}}), "max_batch=2 leaves no size"));
  EXPECT_TRUE(mentions(refusal({{"plan_shapes", "1x2+1x3+1"}}), R"(dimension "length" must have one size)"));
  for (const char* value : {"2x1..1x1", "1x1..1", "1..3..2", "1.2", "1...2", "1..2..3..4", "-1", "1x"}) {
    EXPECT_TRUE(mentions(failure_of([&] { Options().set("shape.ids", value); }, ErrorCode::InvalidConfig), "MIN..MAX"))
        << value;
  }
}

TEST(Ranges, ArePlannedUsualFirstAndThenFromTheLargestDown) {
  Lines sets;
  for (const ShapeSet& shapes : planned({{"shape.ids", "1x3..1x3..2x4"}}).sets)
    sets.push_back(format_shape_set(shapes));
  EXPECT_EQ(sets, (Lines{"1x3+1x3+1", "2x4+2x4+1", "1x4+1x4+1", "2x3+2x3+1"}));
  EXPECT_TRUE(planned({{"max_batch", "4"}}).sets.empty()) << "the length has no range";
}

TEST(Ranges, ThatAreWideAreSampled) {
  const RangeShapes classes = planned({{"shape.ids", "1x1..1x512"}});
  EXPECT_FALSE(classes.complete);
  EXPECT_EQ(classes.sets.at(1)[0], (Shape{1, 511}));
  EXPECT_EQ(classes.sets.at(2)[0], (Shape{1, 448}));
  EXPECT_EQ(classes.sets.back()[0], (Shape{1, 1}));
  EXPECT_LE(planned({{"shape.ids", "0x0..9223372036854775807x9223372036854775807"}}).sets.size(), 100);
  EXPECT_TRUE(planned({{"shape.ids", "1x1..1x512"}}, 512).complete);
}

class Shapes : public OnEachBackend {};

TEST_ON_EACH_BACKEND(Shapes);

TEST_P(Shapes, ABatchAboveTheLimitFailsWithBothNumbers) {
  const Engine engine = build(perceptron(), {{"max_batch", "4"}});
  EXPECT_TRUE(mentions(engine.summary(), "f32[batch,256]  batch 1..4\n"));
  EXPECT_EQ(engine.info("x").shape->front().range->max, 4);
  EXPECT_EQ(failure_of([&] { engine.run({features(5)}); }),
            R"(input "x" is f32[5,256]: its batch of 5 is above max_batch=4)");
  for (const std::int64_t batch : {4, 1, 0}) EXPECT_EQ(engine.run({features(batch)})[0].shape(), (Shape{batch, 64}));
}

TEST_P(Shapes, WithinARangeNoRunCompiles) {
  const Engine engine = build(perceptron(), {{"shape.x", "2x256..3x256..5x256"}, {"cache", "off"}});
  const auto heard = std::make_shared<Transcript>();
  Context context = engine.context();
  context.set_progress_monitor(heard);
  for (std::int64_t batch = 2; batch <= 5; ++batch)
    EXPECT_EQ(context.run({features(batch)})[0].shape(), (Shape{batch, 64}));
  EXPECT_EQ(heard->lines, Lines{});
  for (const std::int64_t batch : {1, 6})
    EXPECT_TRUE(mentions(failure_of([&] { context.run({features(batch)}); }), "outside the range 2..5"));
}

TEST_P(Shapes, ThoseSeenInUseFeedTheNextBuild) {
  const Engine first = build();
  EXPECT_EQ(first.recorded_shapes(), "none");
  const std::array inputs{pairs(Floats(6)), pairs(Floats(2)), pairs(Floats(6))};
  for (const Tensor& input : inputs) first.run({input, input});
  failure_of([&] { first.run({pairs(Floats(8)), inputs[0]}); });
  EXPECT_EQ(first.recorded_shapes(), "1x2+1x2,3x2+3x2");

  const auto heard = std::make_shared<Transcript>();
  Context context = build(sum_and_difference(), {{"plan_shapes", first.recorded_shapes()}, {"cache", "off"}}).context();
  context.set_progress_monitor(heard);
  for (const Tensor& input : inputs) context.run({input, input});
  EXPECT_EQ(heard->lines, Lines{});
  EXPECT_EQ(context.run({pairs(Floats(8)), pairs(Floats(8))})[0].shape(), (Shape{4, 2})) << "the list limits no run";
}

TEST_P(Shapes, OfOutputsAreKnownBeforeARun) {
  const Engine engine =
      build(make_model({{"a", {"n", "2"}}}, {{"Transpose", {"a"}, "y"}}, {{"y", {"rows", "columns"}}}));
  EXPECT_EQ(engine.output_shapes({{7, 2}}), (std::vector<Shape>{{2, 7}}));
  EXPECT_TRUE(mentions(failure_of([&] { engine.output_shapes({{7, 3}}); }), "dimension 1 is 2"));
  EXPECT_TRUE(mentions(failure_of([&] { engine.output_shapes({}); }), "has 1 input"));
}

}  // namespace
}  // namespace hasten::test
