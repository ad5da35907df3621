"""Control flow, sequences, functions and computed sizes, against ONNX Runtime. Each model's calls share a context."""

import numpy as np
import pytest
from onnx import parser

from tests.conformance.folders import write_case, write_runs

HEADER = '<ir_version: 10, opset_import: ["": 18, "local": 1]>'


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("float32")


MODELS = {
    # The counts straddle the most turns that are unrolled.
    "counted_loop": (
        """g (float[N] x, float[T] like) => (float[N] y, float[T, N] all, int64[T] turns) {
          count = Size(like)
          y, all, turns = Loop(count, "", x) <body = b (int64 i, bool c, float[N] v) => (bool c2, float[N] w,
                                                                                        float[N] s, int64 n) {
            c2 = Identity(c)  t = Sin(v)  w = Add(t, x)  s = Neg(v)  n = Identity(i) }> }""",
        [[floats(3) / 4, floats(count)] for count in (1, 20, 128, 129, 140, 20)],
    ),
    "nested_loops_with_a_branch": (
        """g (float[N] x, int64 rows) => (float[N] y, float[R, 3] sums) <bool yes = {1}, int64 three = {3},
                                                                        float zero = {0}> {
          y, sums = Loop(rows, yes, x) <body = outer (int64 i, bool c, float[N] v) => (bool c2, float[N] w,
                                                                                      float[3] row) {
            c2 = Identity(c)
            w, row = Loop(three, yes, v) <body = inner (int64 j, bool d, float[N] u) => (bool d2, float[N] z, float s) {
              d2 = Identity(d)  s = ReduceSum<keepdims = 0>(u)  positive = Greater(s, zero)
              z = If(positive) <then_branch = t () => (float[N] a) { a = Sub(u, x) },
                                else_branch = e () => (float[N] b) { b = Cos(u) }> }> }> }""",
        [[abs(floats(4, seed=rows)), np.int64(rows)] for rows in (2, 0, 5, 1)],
    ),
    "carried_shape_grows": (
        """g (float[N] x, float limit) => (float[M] y) <bool yes = {1}> {
          y = Loop("", yes, x) <body = b (int64 i, bool c, float[K] v) => (bool more, float[L] w) {
            w = Concat<axis = 0>(v, x)  total = ReduceL1<keepdims = 0>(w)  more = Less(total, limit) }> }""",
        [[floats(3), np.float32(limit)] for limit in (9, 0, 4)],
    ),
    "carried_values_swap": (
        """g (float[2] x, float[3] y, int64 n) => (float[A] p, float[B] q) <bool yes = {1}> {
          p, q = Loop(n, yes, x, y) <body = b (int64 i, bool c, float[] u, float[] v)
                                          => (bool d, float[] s, float[] t) {
            d = Identity(c)  s = Identity(v)  t = Identity(u) }> }""",
        [[floats(2), floats(3), np.int64(count)] for count in (3, 2, 0)],
    ),
    "sequence_filled_in_a_loop": (
        """g (float[N, 4] x, int64 n) => (int64[1, K] found, int64 length) <bool yes = {1}> {
          rows = SplitToSequence<keepdims = 0>(x)  none = SequenceEmpty<dtype = 7>()
          list = Loop(n, yes, none) <body = b (int64 i, bool c, seq(int64[]) l) => (bool d, seq(int64[]) m) {
            d = Identity(c)  row = SequenceAt(rows, i)  r = Relu(row)  z = NonZero(r)  m = SequenceInsert(l, z) }>
          found = ConcatFromSequence<axis = 1>(list)  rest = SequenceErase(list)  length = SequenceLength(rest) }""",
        [[floats(5, 4, seed=count), np.int64(count)] for count in (5, 1, 3)],
    ),
    "scan_in_both_directions": (
        """g (float[2] start, float[2, T] a, float[T, 2] b) => (float[2] last, float[2, T] all) {
          last, all = Scan(start, a, b) <num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [1, 0],
                                         scan_output_axes = [1], scan_output_directions = [1],
            body = s (float[2] v, float[2] p, float[2] q) => (float[2] w, float[2] o) {
              m = Mul(v, p)  t = Tanh(m)  w = Add(t, q)  o = Neg(w) }> }""",
        [[floats(2), floats(2, steps) / 2, floats(steps, 2, seed=1)] for steps in (3, 131)],
    ),
    "computed_sizes": (
        """g (float[N] x) => (float[K] best, int64[K] where, float[K] head, int64[K] steps)
             <float zero = {0}, int64[1] start = {0}, int64 from = {0}, int64 by = {1}> {
          above = Greater(x, zero)  ones = Cast<to = 7>(above)  k = ReduceSum(ones)  end = Squeeze(k)
          best, where = TopK(x, k)  e = Exp(x)  head = Slice(e, start, k)  steps = Range(from, end, by) }""",
        [[floats(40, seed=seed)] for seed in range(4)] + [[-abs(floats(40))]],
    ),
    "functions": (
        """g (float[N] x) => (float[N] y, float[N] z) { y = local.Twice<slope = 0.5>(x)  z = local.Leak(x) }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        Twice <slope> (a) => (c) { b = local.Leak<rate: float = @slope>(a)  c = local.Leak<rate: float = @slope>(b) }
        <domain: "local", opset_import: ["": 18]>
        Leak <rate: float = 0.25> (a) => (b) { b = LeakyRelu<alpha: float = @rate>(a) }""",
        [[floats(9)]],
    ),
}


def parse(text):
    return parser.parse_model(HEADER + text)


@pytest.mark.parametrize("name", MODELS)
def test_model(name, check, tmp_path):
    text, calls = MODELS[name]
    # The second round meets the pieces that the first one left in the cache.
    [report] = check([write_runs(tmp_path, parse(text), calls * 2)]).values()
    assert report["status"] == "pass", report["reason"]


def test_nodes_may_come_in_any_order(check, tmp_path):
    model = parse("""g (float[N] x, bool c) => (float[N] y) {
      y = If(c) <then_branch = t () => (float[N] a) { a = Neg(m)  m = Abs(late) },
                 else_branch = e () => (float[N] b) { b = Identity(x) }>
      late = Add(early, x)  early = Add(x, x) }""")
    x = floats(5)
    [report] = check([write_case(tmp_path, model, ([x, True], [-abs(3 * x)]), ([x, False], [x]))]).values()
    assert report["status"] == "pass", report["reason"]


REFUSED = {
    "nested more than": """g (float[N] x) => (float[N] y) { y = local.F(x) }
        <domain: "local", opset_import: ["local": 1]> F (a) => (b) { b = local.F(a) }""",
    "cannot stack": """g (float[N] x) => (float[] y, float[] all) <bool yes = {1}, float limit = {9}> {
        y, all = Loop("", yes, x) <body = b (int64 i, bool c, float[] v) => (bool more, float[] w, float[] s) {
          w = Concat<axis = 0>(v, x)  s = Neg(w)  total = ReduceL1<keepdims = 0>(w)  more = Less(total, limit) }> }""",
    "expected one bool": """g (float[N] x) => (float[N] y) {
        y = If(x) <then_branch = t () => (float[N] a) { a = Neg(x) },
                   else_branch = e () => (float[N] b) { b = Abs(x) }> }""",
}


@pytest.mark.parametrize("words", REFUSED)
def test_an_ill_formed_model_is_refused(words, check, tmp_path):
    model, x = parse(REFUSED[words]), np.ones(2, "float32")
    [report] = check([write_case(tmp_path, model, ([x], [x] * len(model.graph.output)))]).values()
    assert report["status"] == "refused"
    assert words in report["reason"]


def test_random_draws_have_their_moments_and_differ_between_nodes(check, tmp_path):
    model = parse("""g (float[N] x) => (float[5] moments) <float one = {1}> {
      a = RandomNormalLike<mean = 1.0, scale = 2.0>(x)  b = RandomUniformLike<low = 1.0, high = 3.0>(x)
      c = RandomUniformLike<low = 1.0, high = 3.0>(x)  aa = Mul(a, a)  bb = Mul(b, b)  bc = Mul(b, c)
      m0 = ReduceMean(a)  m1 = ReduceMean(aa)  m2 = ReduceMean(b)  m3 = ReduceMean(bb)  m4 = ReduceMean(bc)
      moments = Concat<axis = 0>(m0, m1, m2, m3, m4) }""")
    call = [np.zeros(200_000, "float32")], [np.float32([1, 5, 2, 13 / 3, 4])]
    # Over four standard errors of the least certain of them.
    [report] = check([write_case(tmp_path, model, call)], "--rtol", "2e-2").values()
    assert report["status"] == "pass", report["reason"]
