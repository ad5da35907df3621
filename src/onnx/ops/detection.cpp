// Non-maximum suppression.
#include <array>

#include "onnx/ops/support.h"

namespace hasten::onnx {
namespace {

// Each box as its low corner and then its high one, from two opposite corners or from its centre and size.
Value corners_of(Value boxes, bool centred) {
  if (boxes.size(-1) != 4) refuse("a box has {} coordinates; expected 4", boxes.size(-1));
  Value a = slice_axis(cast(boxes, DataType::F32), -1, 0, 2);
  Value b = slice_axis(cast(boxes, DataType::F32), -1, 2, 2);
  if (centred) std::tie(a, b) = std::pair(a - b / 2.0, a + b / 2.0);
  return ir::concat(std::array{binary(Op::Min, a, b), binary(Op::Max, a, b)}, -1);
}

// For each image and class, as many places as it may fill, best first: [images, classes, places].
struct Survivors {
  Value box, filled;
};

// `corners` is [images, 1 or classes, boxes, 4]. `scores` and `eligible` are [images, classes, boxes].
Survivors survivors_of(Value corners, Value scores, Value eligible, ir::Overlap overlap) {
  const Value order = sort(select(eligible, scores, scalar_like(scores, -infinity)), {.descending = true});
  const Value own_class = corners.size(1) == 1 ? scalar_like(order, 0) : positions(order, 1);
  const Value sorted = gather_at(corners, {positions(order, 0), own_class, order});
  const Value kept =
      reshape(suppress(merge_axes(sorted, 0, 2), merge_axes(count_true(eligible), 0, 2), overlap), scores.shape());
  const Value ranks = slice_axis(true_first(kept), 2, 0, std::min(overlap.most, scores.size(2)));
  return {take_along_axis(order, ranks, 2), take_along_axis(kept, ranks, 2)};
}

// Gives the number of boxes that are kept, and their rows of the result followed by others.
Sequence find_boxes(const OnnxNode& node) {
  const Value boxes = require_rank(node.input(0), 3);
  const Value scores = require_rank(node.input(1), 3);
  if (scores.size(0) != boxes.size(0) || scores.size(2) != boxes.size(1)) refuse("the scores do not fit the boxes");
  const std::int64_t most = node.has_input(2) ? node.known_int(2) : 0;
  if (most <= 0) return {{int_scalar(node.graph(), 0), splat(node.graph(), DataType::I64, {0, 3}, 0)}};

  const Value eligible = less(node.has_input(4) ? reshape(node.input(4), {}) : scalar_like(scores, -infinity), scores);
  const auto [box, filled] = survivors_of(insert_axis(corners_of(boxes, node.flag("center_point_box")), 1), scores,
                                          eligible, {node.has_input(3) ? node.known_real(3) : 0, most});
  const Value table =
      stack({broadcast(positions(box, 0), box.shape()), broadcast(positions(box, 1), box.shape()), box}, -1);
  const Value mask = merge_axes(filled, 0, 3);
  return {{count_true(mask), gather(merge_axes(table, 0, 3), true_first(mask), 0)}};
}

Values list_boxes(const OnnxNode& node) { return {slice_axis(node.sequence()[1], 0, 0, node.known_item(0))}; }

// TensorRT's plug-in. Each image gets a fixed number of places, best first and padded with zeros, so nothing waits.
Values best_detections(const OnnxNode& node) {
  if (node.has_input(2)) refuse("unsupported input anchors");
  const Value logits = swap_last_axes(require_rank(node.input(1), 3));
  Value scores = node.flag("score_activation") ? sigmoid(logits) : logits;
  const Value boxes = node.input(0).rank() == 3 ? insert_axis(node.input(0), 2) : require_rank(node.input(0), 4);
  Value corners = corners_of(move_axis(boxes, 2, 1), node.flag("box_coding"));
  Value classes = broadcast(positions(scores, 1), scores.shape());
  Value eligible = both(less_equal(scalar_like(scores, node.real("score_threshold")), scores),
                        unary(Op::Not, binary(Op::Equal, classes, node.integer("background_class", -1))));
  const Value spread = broadcast(corners, joined(scores.shape(), {4}));
  if (node.flag("class_agnostic")) {
    corners = spread;
    for (Value* x : {&corners, &scores, &classes, &eligible}) *x = insert_axis(merge_axes(*x, 1, 3), 1);
  }
  const std::int64_t most = node.integer("max_output_boxes");
  const auto [box, filled] = survivors_of(corners, scores, eligible, {node.real("iou_threshold"), most});

  const Value merits =
      merge_axes(select(filled, take_along_axis(scores, box, 2), scalar_like(scores, -infinity)), 1, 3);
  const Value best = slice_axis(sort(merits, {.descending = true}), 1, 0, std::min(most, merits.size(1)));
  const auto of_best = [&](Value x) { return take_along_axis(merge_axes(x, 1, 3), best, 1); };
  const Value found = of_best(filled);
  const Values where{positions(best, 0), best / box.size(2), of_best(box)};
  const auto padded = [&](Value x, DataType type) {
    const Value values = gather_at(broadcast(x, joined(scores.shape(), sizes(x, 3, x.rank()))), where);
    return pad_axis(cast(zero_unless(x.rank() == 4 ? insert_axis(found, 2) : found, values), type), 1, 0,
                    most - best.size(1), 0);
  };
  return {insert_axis(cast(count_true(found), DataType::I32), 1), padded(corners, boxes.type()),
          padded(scores, scores.type()), padded(classes, DataType::I32)};
}

constexpr std::string_view plugin_attributes =
    "background_class box_coding class_agnostic iou_threshold max_output_boxes plugin_namespace plugin_version "
    "score_activation score_threshold";

// Exporters put the plug-in in either domain.
constexpr Operator rows[] = {
    {"EfficientNMS_TRT", 1, best_detections, plugin_attributes},
    {"TRT.EfficientNMS_TRT", 1, best_detections, plugin_attributes},
    {"NonMaxSuppression", 10, TwoSteps{find_boxes, list_boxes}, "center_point_box"},
};

}  // namespace

std::span<const Operator> detection_operators() { return rows; }

}  // namespace hasten::onnx
