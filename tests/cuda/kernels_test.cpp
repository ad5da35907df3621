// Every kernel family against the evaluator. These need a GPU.
#include "backends/cuda/tune/tuner.h"
#include "cuda/device.h"
#include "cuda/layers.h"
#include "eval/evaluate.h"
#include "ir/text.h"
#include "passes/passes.h"
#include "support/arrays.h"
#include "support/random_graph.h"

namespace hasten::test {
namespace {

double tolerance_of(bool half) { return half ? 3e-3 : 3e-6; }

class Kernels : public OnDevice, public testing::WithParamInterface<Layers> {
 protected:
  void check_every_candidate(bool half) {
    const ir::Graph graph = GetParam().build();
    const std::vector<Array> inputs = random_inputs(graph, 1);
    const std::vector<Array> expected = outputs_of(graph, inputs);
    cuda::Workshop& workshop = open_workshop({.half = half});
    cuda::Draft draft(graph, workshop.target, workshop.settings, &workshop.libraries);

    std::vector<const cuda::Step*> steps;
    for (std::size_t index = 0; index < draft.entries().size(); ++index) {
      for (const std::size_t candidate : cuda::shortlist(draft.entries()[index].candidates)) {
        for (const cuda::Step& step : draft.steps_of(index, candidate)) steps.push_back(&step);
      }
    }
    workshop.kernels.load(steps);

    for (cuda::Draft::Entry& entry : draft.entries()) {
      for (const std::size_t candidate : cuda::shortlist(entry.candidates)) {
        draft.separate();
        entry.chosen = candidate;
        SCOPED_TRACE(entry.candidates[candidate].name + " for " + entry.key);
        std::vector<Array> overlapped;
        ASSERT_NO_THROW(overlapped = run(draft, inputs, workshop.default_pacing()));
        EXPECT_LE(relative_error(overlapped, expected), tolerance_of(half));
        // No sanitizer sees a kernel that reads its input before it waits.
        EXPECT_EQ(relative_error(overlapped, run(draft, inputs, {})), 0);
      }
      entry.chosen = 0;
    }
  }
};

TEST_P(Kernels, AgreeInFp16) { check_every_candidate(true); }
TEST_P(Kernels, AgreeInFp32) { check_every_candidate(false); }

INSTANTIATE_TEST_SUITE_P(All, Kernels, testing::ValuesIn(all_layers()), testing::PrintToStringParamName());

class RandomGraphs : public OnDevice, public testing::WithParamInterface<int> {};

TEST_P(RandomGraphs, AgreeWithTheEvaluator) {
  constexpr int graphs = 12;
  const bool half = GetParam() % 2 == 1;
  cuda::Workshop& workshop = open_workshop({.half = half});
  for (int seed = GetParam() * graphs; seed < (GetParam() + 1) * graphs; ++seed) {
    const ir::Graph graph = random_graph(seed, {.sizes = {1, 2, 3, 5, 8, 16, 32}, .most_elements = 1 << 15});
    const std::vector<Array> inputs = random_inputs(graph, seed);
    cuda::Draft draft(passes::optimize(graph), workshop.target, workshop.settings, nullptr);
    EXPECT_LE(relative_error(run(draft, inputs, workshop.default_pacing()), outputs_of(graph, inputs), 1),
              tolerance_of(half))
        << "seed " << seed << '\n'
        << to_text(draft.layout().graph);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomGraphs, testing::Range(0, 12));

using Fp32Products = OnDevice;

TEST_F(Fp32Products, KeepInfinitiesAndTheLargestNumbers) {
  const ir::Graph graph = ir::parse_ir("%0 = input f32[4,1]; %1 = input f32[1,3]; %2 = matmul %0 %1; return %2");
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::vector inputs{
      eval::from_doubles(DataType::F32, {4, 1},
                         std::array<double, 4>{infinity, -infinity, std::numeric_limits<float>::max(), 1.1}),
      eval::from_doubles(DataType::F32, {1, 3}, std::array{1.0, -0.3, 0.0})};
  cuda::Workshop& workshop = open_workshop({});
  cuda::Draft draft(graph, workshop.target, workshop.settings, nullptr);
  EXPECT_LE(relative_error(run(draft, inputs, {}), outputs_of(graph, inputs)), tolerance_of(false));
}

}  // namespace
}  // namespace hasten::test
