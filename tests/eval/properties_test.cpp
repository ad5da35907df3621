#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "eval/evaluate.h"
#include "ir/rewrite.h"
#include "ir/strides.h"
#include "ir/text.h"
#include "support/arrays.h"
#include "support/random_graph.h"

namespace hasten::eval {
namespace {

using ir::Ints;
using ir::Op;
using ir::Value;

// A tensor that applies views one element at a time, and shares no code with the builders or the evaluator.
struct Plain {
  Shape shape;
  Ints elements;

  // `source` maps an index of the result to one of this tensor.
  template <typename Source>
  Plain picked(const Shape& new_shape, const Source& source) const {
    Plain result{new_shape, Ints(element_count(new_shape))};
    for (std::int64_t flat = 0; flat < std::ssize(result.elements); ++flat) {
      Ints index(new_shape.size());
      std::int64_t rest = flat;
      for (std::size_t axis = index.size(); axis-- > 0; rest /= new_shape[axis]) index[axis] = rest % new_shape[axis];
      index = source(index);
      std::int64_t offset = 0;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) offset = (offset * shape[axis]) + index[axis];
      result.elements[flat] = elements[offset];
    }
    return result;
  }
};

void apply_random_view(std::mt19937& engine, Value& x, Plain& plain) {
  const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(engine() % limit); };
  const std::int64_t kind = below(4);
  const std::int64_t axis = below(x.rank());
  Shape shape = x.shape();
  if (kind == 0) {
    shape.assign(1 + below(4), 1);
    for (std::int64_t rest = x.count(), factor = 2; rest > 1; factor += rest % factor == 0 ? 0 : 1) {
      if (rest % factor != 0) continue;
      shape[below(std::ssize(shape))] *= factor;
      rest /= factor;
    }
    x = reshape(x, shape);
    plain.shape = shape;
  } else if (kind == 1) {
    Ints axes = ir::identity_axes(x.rank());
    std::shuffle(axes.begin(), axes.end(), engine);
    x = permute(x, axes);
    plain = plain.picked(ir::permuted(shape, axes),
                         [&](const Ints& index) { return ir::permuted(index, ir::inverse_axes(axes)); });
  } else if (kind == 2 && shape[axis] == 1) {
    shape[axis] = 2;
    x = broadcast(x, shape);
    plain = plain.picked(shape, [&](Ints index) { return index[axis] = 0, index; });
  } else if (kind == 3) {
    Ints starts(x.rank(), 0);
    Ints steps(x.rank(), 1);
    steps[axis] = std::array{1, 2, -1}[below(3)];
    starts[axis] = steps[axis] < 0 ? shape[axis] - 1 : shape[axis] / 4;
    if (steps[axis] > 0) shape[axis] = (shape[axis] - starts[axis] + steps[axis] - 1) / steps[axis];
    x = slice(x, starts, steps, shape);
    plain = plain.picked(shape,
                         [&](Ints index) { return index[axis] = starts[axis] + (index[axis] * steps[axis]), index; });
  }
}

TEST(Evaluate, ChainsOfViewsPickTheRightElements) {
  for (int seed = 0; seed < 600; ++seed) {
    std::mt19937 engine(seed);
    ir::Graph graph;
    // Some are large enough to span several tiles and chunks.
    const std::int64_t count = seed % 40 == 0 ? 5040 : 48;
    Value x = cast(iota(graph, count), std::array{DataType::I16, DataType::F32, DataType::I64}[seed % 3]);
    Plain plain{{count}, ir::identity_axes(count)};
    for (int step = 0; step < 10; ++step) apply_random_view(engine, x, plain);
    // The first is copied whole, and the second is read a chunk at a time.
    graph.outputs = {
        x.id, binary(Op::Max, x, unary(Op::Sign, cast(reshape(iota(graph, x.count()), x.shape()), x.type())) - 1.0).id};
    for (const Array& output : test::outputs_of(graph, {}))
      ASSERT_EQ(to_ints(output), plain.elements) << "seed " << seed << "\n" << to_text(graph);
  }
}

// A product is a broadcast multiplication and a sum.
Value expand_matmul(Value product) {
  Shape left = product.operand(0).shape();
  Shape right = product.operand(1).shape();
  left.push_back(1);
  right.insert(right.end() - 2, 1);
  return reshape(reduce(Op::ReduceSum, reshape(product.operand(0), left) * reshape(product.operand(1), right), {-2}),
                 product.shape());
}

double error_against_expansion(const ir::Graph& graph) {
  ir::Graph expanded = rewrite(graph, [](ir::Rewriter& rewriter, Value old) -> std::optional<Value> {
    if (old.op() != Op::Gelu && old.op() < Op::Conv) return {};
    return expand(rewriter.rebuilt(old));
  });
  expanded = rewrite(std::move(expanded), [](ir::Rewriter& rewriter, Value old) -> std::optional<Value> {
    if (old.op() != Op::MatMul) return {};
    return expand_matmul(rewriter.rebuilt(old));
  });
  const std::vector<Array> inputs = test::random_inputs(graph, 0);
  return test::relative_error(evaluate(graph, graph.outputs, inputs, 2), test::outputs_of(expanded, inputs), 1);
}

TEST(Evaluate, ProductsAndCompositesMatchTheirExpansions) {
  for (int seed = 0; seed < 300; ++seed) {
    const DataType type = seed % 2 == 0 ? DataType::F32 : DataType::F64;
    const ir::Graph graph = test::random_graph(seed, {.type = type});
    ASSERT_LE(error_against_expansion(graph), type == DataType::F32 ? 2e-6 : 1e-13) << "seed " << seed << "\n"
                                                                                    << to_text(graph);
  }
}

TEST(Evaluate, ProductsSpanSeveralTiles) {
  for (const char* text :
       {"%a = input f32[2,260,3]; %b = input f32[2,3,520]; %y = matmul %a %b",
        "%a = input f32[2,14,13,4]; %b = input f32[6,3,3,2]; %y = conv %a %b [3,3] [1,1] [1,1] [1,1] [1,1] 2",
        "%q = input f32[2,2,130,4]; %k = input f32[2,2,9,4]; %b = input f32[130,9]; %y = attention %q %k %k %b 0.5 "
        "false"}) {
    EXPECT_LE(error_against_expansion(ir::parse_ir(std::string(text) + "; return %y")), 1e-6) << text;
  }
}

}  // namespace
}  // namespace hasten::eval
