"""Operators from outside the standard. ONNX Runtime gives the outputs of its own, and NumPy those of TensorRT's."""

import numpy as np
import pytest

from tests.conformance.drawing import case, check_seeds, indices


def small(draw, *shape):
    return draw.array(shape) / 4


def maybe(draw, value):
    return draw.choice([None, value])


def activations(draw):
    name = draw.choice(["Gelu", "BiasGelu", "FastGelu", "QuickGelu"])
    bias = {"BiasGelu": [small(draw, 5)], "FastGelu": [maybe(draw, small(draw, 5))]}.get(name, [])
    return case("com.microsoft." + name, 1, [draw.array([2, 3, 5]), *bias])


def norms(draw):
    x, skip, rows = small(draw, 2, 3, 8), small(draw, draw.randint(1, 2), 3, 8), [small(draw, 8) for _ in range(3)]
    if draw.random() < 0.2:
        return case("SimplifiedLayerNormalization", 17, [x, rows[0]], epsilon=0.1)
    name, optional = draw.choice([("SkipLayerNormalization", rows[1:]), ("SkipSimplifiedLayerNormalization", rows[2:])])
    inputs = [x, skip, rows[0], *(maybe(draw, row) for row in optional)]
    return case("com.microsoft." + name, 1, inputs, draw.choice([1, ["y", "", "", "sum"]]), epsilon=0.1)


def embedding(draw):
    ids, segments, places = (np.int32(draw.ints(6, 0, 3)).reshape(2, 3) for _ in range(3))
    words, positions, kinds = (small(draw, 4, 8) for _ in range(3))
    segments, kinds = draw.choice([(segments, kinds), (None, None)])
    mask = np.int32(np.arange(3) < np.reshape(draw.ints(2, 1, 3), (2, 1)))
    inputs = [ids, segments, words, positions, kinds, small(draw, 8), small(draw, 8), mask, maybe(draw, places)]
    return case("com.microsoft.EmbedLayerNormalization", 1, inputs, 3)


def fused_mat_mul(draw):
    flags = {name: draw.randint(0, 1) for name in ["transA", "transB", "transBatchA", "transBatchB"]}
    return case("com.microsoft.FusedMatMul", 1, [small(draw, 3, 3, 3, 3) for _ in "ab"], alpha=0.5, **flags)


def narrow_weights(draw):
    bits, depth = draw.choice([2, 4, 8]), draw.choice([32, 40])
    blocks = -(-depth // 16)

    def packed(*shape):
        return np.uint8(draw.ints(np.prod(shape), 0, 255)).reshape(shape)

    inputs = [small(draw, 2, 3, depth), packed(5, blocks, 2 * bits), small(draw, 5, blocks)]
    inputs += [maybe(draw, packed(5, -(-blocks * bits // 8))), None, maybe(draw, small(draw, 5))]
    return case("com.microsoft.MatMulNBits", 1, inputs, K=depth, N=5, bits=bits, block_size=16)


def key_mask(draw, queries, keys):
    """No mask hides the first key, so that a causal row always has one."""
    flags = np.int32(draw.array(draw.choice([[2, keys], [2, queries, keys]])) > 0)
    flags[..., 0] = 1
    return draw.choice([None, flags, np.int32(draw.ints(2, 1, keys))])


def attention(draw):
    past = draw.choice([0, 2])
    inputs = [small(draw, 2, 3, 6), small(draw, 6, 24), small(draw, 24), key_mask(draw, 3, 3 + past)]
    inputs += [small(draw, 2, 2, 2, past, 4)] if past else [None, maybe(draw, small(draw, 1, 2, 3, 3))]
    return case("com.microsoft.Attention", 1, inputs, 2 if past else 1, num_heads=2, unidirectional=draw.randint(0, 1))


def multi_head_attention(draw):
    past, causal = draw.choice([0, 2]), draw.randint(0, 1)
    keys = 3 if causal else 5
    inputs = [small(draw, 2, 3, 8), small(draw, 2, keys, 8), small(draw, 2, keys, 8), maybe(draw, small(draw, 24))]
    inputs += [key_mask(draw, 3, keys + past), maybe(draw, small(draw, 2, 1, 3, keys + past))]
    inputs += [small(draw, 2, 2, past, 4) for _ in range(2 if past else 0)]
    return case("com.microsoft.MultiHeadAttention", 1, inputs, 3 if past else 1, num_heads=2, unidirectional=causal)


def grouped_query_attention(draw):
    steps, past = draw.choice([(3, 0), (1, 4), (2, 3)])
    batch, total = 1 if steps > 1 and past else 2, steps + past
    qkv = [small(draw, batch, steps, heads * 16) for heads in (4, 2, 2)]
    inputs = draw.choice([qkv, [np.concatenate(qkv, 2), None, None]])
    inputs += [small(draw, batch, 2, past, 16) if past else None for _ in "kv"]
    inputs += [np.int32([total - 1] * batch), np.int32(total), small(draw, 9, 8), small(draw, 9, 8)]
    attributes = {"do_rotary": draw.randint(0, 1), "rotary_interleaved": draw.randint(0, 1)}
    attributes |= {"local_window_size": draw.choice([-1, 2]), "softcap": draw.choice([0.0, 0.5])}
    return case("com.microsoft.GroupQueryAttention", 1, inputs, 3, num_heads=4, kv_num_heads=2, **attributes)


def rotary_embedding(draw):
    x = draw.choice([small(draw, 2, 3, 16), small(draw, 2, 2, 3, 8)])
    places = draw.choice([indices([2]), indices(draw.ints(6, 0, 6)).reshape(2, 3)])
    pairs = draw.choice([2, 4])
    attributes = {"interleaved": draw.randint(0, 1)} | (
        {"num_heads": 2, "rotary_embedding_dim": 4} if pairs == 2 else {}
    )
    return case(
        "com.microsoft.RotaryEmbedding", 1, [x, places, small(draw, 7, pairs), small(draw, 7, pairs)], **attributes
    )


def overlap(a, b):
    shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def efficient_nms(draw):
    count, most, agnostic, background = (
        draw.randint(1, 20),
        draw.randint(1, 12),
        draw.randint(0, 1),
        draw.randint(-1, 0),
    )
    low = draw.array([2, count, 2])
    boxes = np.concatenate([low, low + abs(draw.array(low.shape)) + 3], 2)
    scores = np.float32(draw.sample(range(999), 6 * count)).reshape(2, count, 3) / 1000
    expected = [np.zeros((2, 1), "int32"), *(np.zeros((2, most, *rest), "float32") for rest in ([4], []))]
    expected.append(np.zeros((2, most), "int32"))
    for image in range(2):
        kept = []
        for box, kind in sorted(np.ndindex(count, 3), key=lambda pair: -scores[image][pair]):
            rivals = [other for other, _, its_kind in kept if agnostic or its_kind == kind]
            free = all(overlap(boxes[image, box], other) <= 0.37 for other in rivals)
            if free and kind != background and scores[image, box, kind] >= 0.5 and len(kept) < most:
                kept.append((boxes[image, box], scores[image, box, kind], kind))
        expected[0][image] = len(kept)
        for place, detection in enumerate(kept):
            for output, value in zip(expected[1:], detection, strict=True):
                output[image, place] = value
    attributes = {"iou_threshold": 0.37, "score_threshold": 0.5, "max_output_boxes": most}
    attributes |= {"class_agnostic": agnostic, "background_class": background, "plugin_version": "1"}
    return case("TRT.EfficientNMS_TRT", 1, [boxes, scores], 4, expected, **attributes)


GENERATORS = [activations, norms, embedding, fused_mat_mul, narrow_weights, attention, multi_head_attention]
GENERATORS += [grouped_query_attention, rotary_embedding, efficient_nms]


@pytest.mark.parametrize("generate", GENERATORS, ids=lambda generate: generate.__name__)
def test_generated(generate, check, tmp_path):
    check_seeds(generate, check, tmp_path)
