"""The random choices from which the random run's cases are made."""

import random
from typing import Any, TypeVar

from ascend_attention.arguments import INT64_MAX
from ascend_attention.samples.batches import LAYOUT_PAIRS

Choice = TypeVar("Choice")


class Dice(random.Random):
    def one_of(self, *choices: Choice) -> Choice:
        return self.choice(choices)

    def chance(self, share: float) -> bool:
        return self.random() < share

    def size(self, least: int, most: int) -> int:
        """Small sizes are as likely as large ones, and half lie at a power of two or next to one."""
        size = least - 1 + int((most - least + 2) ** self.random())
        if self.chance(0.5):
            size = 2 ** size.bit_length() + self.randint(-1, 1)
        return min(max(size, least), most)

    def window(self) -> dict[str, Any]:
        before, after = (self.one_of(INT64_MAX, INT64_MAX, INT64_MAX, self.size(0, 900)) for _ in range(2))
        return {"sparse_mode": self.one_of(0, 3), "pre_tokens": before, "next_tokens": after}

    def page_size(self) -> int:
        return self.one_of(2, 4, 8) if self.chance(0.25) else 16 * self.size(1, 64)

    def batch(self, most_group: int, most_rows: int) -> dict[str, Any]:
        """Rows give way to heads and keys, so that every trial is quick."""
        group, key_heads, width = self.size(1, most_group), self.one_of(1, 1, 2, 3, 4, 5), 16 * self.size(1, 16)
        requests = self.one_of(1, 1, 2, 3, 5, self.size(1, 40))
        keys = max(self.one_of(70, 600, 2500, 9000) // max(requests * key_heads * width // 256, 1), 20)
        rows = max(most_rows * 2000 // (requests * key_heads * (group + 3) * (keys + 200)), 1)
        lengths = [
            (self.size(0, rows) or self.randint(0, 1), self.one_of(self.size(0, keys), self.randint(0, keys)))
            for _ in range(requests)
        ]
        shape = {"group": group, "key_heads": key_heads, "width": width, "page_size": self.page_size()}
        layout = {"layouts": self.choice(LAYOUT_PAIRS), "spare_rows": self.one_of(0, 0, 1, 3)}
        return {"lengths": lengths, "seed": self.randrange(2**31), **shape, **layout}
