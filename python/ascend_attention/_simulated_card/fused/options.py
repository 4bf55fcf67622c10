"""The forms of call that the definitions take."""

import torch

# torch_npu passes a dtype as torch's number for it, or as CANN's plus 256.
DTYPES = {
    1: torch.int8,
    3: torch.int32,
    4: torch.int64,
    5: torch.float16,
    6: torch.float32,
    12: torch.int8,  # qint8
    15: torch.bfloat16,
    24: torch.float8_e4m3fn,
    256: torch.float32,
    257: torch.float16,
    258: torch.int8,
    259: torch.int32,
    283: torch.bfloat16,
    292: torch.float8_e4m3fn,
}


class NotOfferedError(Exception):
    """Its text names the form of call that the card lacks."""


def require(is_offered: bool, form: str) -> None:
    if not is_offered:
        raise NotOfferedError(form)


def dtype_of(code: int | torch.dtype | None) -> torch.dtype:
    if isinstance(code, torch.dtype):
        return code
    require(code is None or code in DTYPES, f"the dtype {code}")
    return torch.int8 if code is None else DTYPES[code]
