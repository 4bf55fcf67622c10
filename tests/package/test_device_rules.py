"""The CI check of rules that a host compiler cannot see."""

import runpy

import pytest

from support.backends import ROOT

CHECK = runpy.run_path(str(ROOT / ".ci" / "check_device_code.py"))


def in_function(statement):
    return f"__aicore__ inline void f(GM_ADDR x) {{\n    {statement}\n}}"


@pytest.mark.parametrize(
    ("source", "rule"),
    [
        ("\ninline int twice(int x) { return 2 * x; }", "without __aicore__"),
        (
            "namespace a { template <typename T = int> struct S {\nT get() const { return 1; } }; }",
            "without __aicore__",
        ),
        ("class C { public:\nC(int x) : a_{x}, b_(x) {} };", "without __aicore__"),
        ("struct S {\nbool operator==(S) { return true; } };", "without __aicore__"),
        (in_function("auto g = [&](int i) { return i; };"), "lambda"),
        (in_function("std::min(1, 2);"), "standard library"),
        (in_function("memcpy(x, x, 1);"), "standard library"),
        ("\n#include <algorithm>", "standard library"),
        (in_function("int* p = new int;"), "heap"),
        (in_function("double d = 1;"), "double"),
        (in_function("float f = 0.5;"), "double literal"),
        (in_function("auto p = reinterpret_cast<float*>(x);"), "__gm__"),
        (in_function("t.SetGlobalBuffer((half*)x);"), "__gm__"),
        (in_function("uint8_t* p = x;"), "__gm__"),
        ('\nextern "C" __global__ __aicore__ void k(__gm__ half* a, half* b) {}', "__gm__"),
        ("\n// The simulator allows this.", "simulator"),
        (in_function("KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);"), "matmul_intf.h"),
        ("\n#ifdef ASCENDSIM_EXPORT", "simulator"),
    ],
)
def test_a_broken_rule_is_found_on_its_line(source, rule):
    ((line, found),) = CHECK["problems"](source)
    assert line == 2
    assert rule in found


def test_good_code_passes():
    source = """#include <cstdint>
// A comment may say double or std::min.
struct Tile {
    __aicore__ inline Tile(int x) : a_{x}, b_(x) {}
    int a_, b_;
    Pair pair_ = {make(1), 2};
};
__simd_vf__ inline void clear(__ubuf__ float* target) {}"""
    assert (
        CHECK["problems"](source + in_function("auto p = reinterpret_cast<__gm__ float*>(x); p[0] = 0.5F * p[1];"))
        == []
    )


def test_the_kernels_pass_and_an_empty_folder_does_not(tmp_path):
    assert CHECK["main"]([str(ROOT / "op_kernel")]) == 0
    assert CHECK["main"]([str(tmp_path)]) == 2
