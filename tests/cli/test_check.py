import json

import numpy as np
import pytest

NEGATE = "negate (float[n] x) => (float[n] y) { y = Neg(x) }"
X = np.float32([1, -200, 0])


def negate(cli, name, *expected, x=X):
    return cli.case(name, NEGATE, *(([x], [np.asarray(each, np.float32)]) for each in expected))


def report(cli, *arguments, status=0):
    return json.loads(cli("check", "--json", *arguments, status=status).stdout)


def test_check_goes_on_after_a_fault_and_prints_a_line_for_each_folder(cli):
    folders = [
        negate(cli, "wrong", -X, [-1, 201, 0], -X),
        cli.case("odd", NEGATE.replace("Neg", "Odd"), ([X], [X])),
        "absent",
        negate(cli, "bare"),
        negate(cli, "good", -X),
    ]
    result = cli("check", *folders, "--backend", "reference", status=1)
    wrong, odd, absent, bare, good = result.stdout.splitlines()
    assert wrong == (
        "fail     wrong   reference on cpu  max error 0.0e+00 1.0e+00 0.0e+00  "
        'test_data_set_1: output "y" has 1 of 3 elements wrong; element 1 is 200, expected 201'
    )
    assert odd.startswith("refused  odd") and "Odd" in odd
    assert absent.startswith("refused  absent") and "No such file" in absent
    assert bare.endswith("the folder holds no test_data_set_N")
    assert good == "pass     good    reference on cpu  max error 0.0e+00"
    assert result.stderr == "1 passed, 1 failed, 3 refused\n"


@pytest.mark.parametrize(
    ("expected", "options", "passes"),
    [
        ([-1, 200.19, 9e-6], [], True),
        ([-1, 200.21, 0], [], False),
        ([-1, 200, 2e-5], [], False),
        ([-1, 200, 2e-5], ["--atol", 1e-4], True),
        ([-1, 200.21, 0], ["--rtol", 1e-2], True),
        ([-1, 200, 1], ["--relative-l2", 6e-3], True),
        ([-1, 200, 1], ["--relative-l2", 4e-3], False),
        ([-1, 200, np.nan], ["--relative-l2", 1], False),
        ([-1, 200, np.inf], ["--rtol", 1], False),
    ],
)
def test_tolerances(cli, expected, options, passes):
    [case] = report(cli, negate(cli, "case", expected), *options, status=0 if passes else 1)
    assert case["status"] == ("pass" if passes else "fail")
    assert case["data_sets"][0]["passed"] == passes


def test_nan_and_infinity_pass_where_they_are_expected(cli):
    x = np.float32([np.nan, np.inf, 1])
    [case] = report(cli, negate(cli, "case", -x, x=x))
    assert case["data_sets"][0]["max_error"] == 0


def test_integers_are_exact_whatever_the_tolerance(cli):
    large = np.int64([2**60])
    case = cli.case("case", "same (int64[1] x) => (int64[1] y) { y = Identity(x) }", ([large], [large + 1]))
    [result] = report(cli, case, "--relative-l2", 1, status=1)
    assert result["reason"].endswith(f"is {2**60}, expected {2**60 + 1}")


@pytest.mark.parametrize(("expected", "described"), [(-X[:2], "f32[2]"), (-X.astype(np.float64), "f64[3]")])
def test_a_wrong_shape_or_type_is_a_failure(cli, expected, described):
    [case] = report(cli, cli.case("case", NEGATE, ([X], [expected])), status=1)
    assert (case["status"], case["reason"]) == ("fail", f'test_data_set_0: output "y" is f32[3]; expected {described}')


@pytest.mark.parametrize("outputs", [[], [-X, X]])
def test_every_output_needs_its_file_and_every_file_its_output(cli, outputs):
    [case] = report(cli, cli.case("case", NEGATE, ([X], outputs)), status=1)
    assert case["status"] == "refused"
    assert f"output_{len(outputs) // 2}.pb" in case["reason"]


def test_data_sets_run_in_the_order_of_their_numbers(cli):
    [case] = report(cli, negate(cli, "case", *[-X] * 11))
    assert [each["name"] for each in case["data_sets"]] == [f"test_data_set_{number}" for number in range(11)]
