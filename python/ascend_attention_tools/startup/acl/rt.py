"""CANN's runtime functions. Each gives its status."""

from ctypes import CDLL, c_size_t, c_void_p


def memcpy(dst: int, dest_max: int, src: int, count: int, kind: int) -> int:
    copy = CDLL("libascendcl.so").aclrtMemcpy
    return int(copy(c_void_p(dst), c_size_t(dest_max), c_void_p(src), c_size_t(count), kind))
